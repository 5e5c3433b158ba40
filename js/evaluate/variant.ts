// A task's options as one variant has them.
import { isDeepStrictEqual } from 'node:util';
import { Agent, type AgentOptions } from '../agent/agent';
import { APPROACH } from '../agent/approach';
import { NOT_BESIDE_TEAM, type TaskOptions } from '../team/task';
import { OF_TASK, refusal } from './options';
import type { Variant } from './types';

/** A change to one of these changes the request, by which a stored answer is found. */
const IN_REQUEST = new Set([
  'llm',
  'description',
  'expectedOutput',
  'instructions',
  'temperature',
  'reasoning',
]);

/** What a task loses when a team takes the place of its model or handler. */
const NO_ANSWER = Object.fromEntries(
  [...NOT_BESIDE_TEAM, ...APPROACH, 'description', 'web', 'fallback'].map((key) => [key, undefined]),
);

const isSet = ([, value]: [string, unknown]): boolean => value !== undefined && value !== null;

/** `model` and `provider/model` by their first word, which is the same only for models of one provider. */
const familyOf = (llm: unknown): string | undefined =>
  typeof llm === 'string' ? llm.match(/^\w*/)![0] : undefined;

/** A key goes only to the server that it was given for. */
export function changedAgent(base: AgentOptions, changes: AgentOptions): Agent {
  const baseUrl = base.baseUrl ?? base.llmConfig?.baseUrl;
  const isElsewhere = changes.baseUrl
    ? changes.baseUrl !== baseUrl
    : !baseUrl && changes.llm && familyOf(changes.llm) !== familyOf(base.llm);
  const ofServer = { apiKey: undefined, headers: undefined, api: undefined };
  const dropped =
    typeof changes.llm === 'object' ? { ...ofServer, baseUrl: undefined } : isElsewhere && ofServer;
  // One price is that of one model.
  const prices = changes.llm && typeof base.prices?.input === 'number' ? undefined : base.prices;
  const llmConfig = base.llmConfig && { ...base.llmConfig, ...dropped };
  return new Agent({
    ...base,
    ...dropped,
    llmConfig,
    prices,
    ...Object.fromEntries(Object.entries(changes).filter(isSet)),
  });
}

export function applyVariant(
  task: TaskOptions,
  name: string,
  variant: Variant,
  manager: Agent | undefined,
): TaskOptions {
  const given = Object.entries(variant).filter(isSet);
  const ofAgent = given.filter(([key]) => !OF_TASK.includes(key));
  const options: TaskOptions = {
    ...task,
    ...(variant.team && !task.team && NO_ANSWER),
    ...Object.fromEntries(given.filter(([key]) => OF_TASK.includes(key))),
  };
  if (variant.outputSchema) options.outputPydantic = options.outputConfig = undefined;
  if (variant.agent || variant.handler) {
    options.execute = undefined;
    options.team = variant.team;
    options.handler = variant.handler;
  }
  if (ofAgent.length > 0) {
    const { agent } = options;
    if (!agent || options.handler || options.execute)
      throw refusal(
        `"${name}" sets ${ofAgent[0]![0]}, but no model answers "${task.name}". Name a step, or set agent.`,
      );
    if (agent === manager)
      throw refusal(
        `"${name}" sets ${ofAgent[0]![0]}, but "${task.name}" goes to the manager. Evaluate a second team.`,
      );
    options.agent = changedAgent(
      { ...agent.options, name: agent.name, memory: agent.stores?.memory },
      Object.fromEntries(ofAgent),
    );
  }
  return options;
}

/** Variants that may send one request must not share its stored answer. Any other shares its own with a real run. */
export function mayRepeat(variant: Variant, earlier: Variant[]): boolean {
  return !showsInRequest(variant) || earlier.some((other) => isDeepStrictEqual(other, variant));
}

function showsInRequest(variant: Variant): boolean {
  return Object.entries(variant)
    .filter(isSet)
    .every(([key, value]) => IN_REQUEST.has(key) && typeof value !== 'object');
}
