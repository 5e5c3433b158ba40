// What a stored result depends on and the engine cannot see: source text, and the state of model objects.
import { handoff, type Agent } from '../../agent/agent';
import { hiddenParts, type ApproachOptions } from '../../agent/approach';
import { isAiSdkModel } from '../../model/ai-sdk';
import { flatten, sidesOf, type GuardrailsOption } from '../../agent/guardrails/spec';
import type { Guardrail } from '../../agent/guardrails/guardrail';
import type { Fingerprint, GuardrailIds } from '../../generated/wire';
import { ignorePrompt } from './ignores-prompt';
import type { Model } from '../../model/llm';
import type { Step } from '../step';
import { describeAsJson, isStandard, type Schema } from '../../model/schema';
import { outputSchemaOf } from '../task-options';
import type { TeamOptions } from '../team-options';
import type { ToolsOptions } from '../../agent/tools/spec';
import { makesOwnTool } from '../../agent/tools/tool';
import { ownSearch } from '../../agent/tools/web';
import { notice } from '../../shared/terminal';
import { digest } from './codec';
import { settingsOf } from '../../model/model-settings';
import { AGENT_AS_TOOL, sourceOf } from './own-sources';
import { dependenciesOf, type Task } from '../task';
import { LLMGuardrail } from '../../agent/guardrails/llm';

/** What is described of a team that is in `tools`, or that a handler calls. */
export interface Team {
  tasks: readonly Task[];
  parts: { plan: { steps: readonly Step[]; options: TeamOptions } };
}

function schemaOf(schema: Schema | undefined): unknown {
  return isStandard(schema) ? describeAsJson(schema) : schema;
}

/** Describes tasks and agents, as the runs of one version know them. */
class Outline {
  readonly #isFormer: boolean;
  readonly #options: TeamOptions;
  readonly #digests = { whole: new Map<Agent, string>(), code: new Map<Agent, string>() };

  constructor(version: 1 | 2, team: TeamOptions = {}) {
    this.#isFormer = version === 1;
    this.#options = team;
  }

  /** All of a step, for a result that is not found by a request. */
  step({ task: { options }, agent, handler }: Step): string {
    return digest([
      options.version,
      options.handler ?? options.execute,
      !handler && agent && this.inTeam(agent, 'whole'),
      schemaOf(outputSchemaOf(options)),
      this.#tools(options),
      this.#guardrails(options.guardrails ?? options.guardrail),
      ...(handler ? [] : this.#ownApproach(options)),
    ]);
  }

  /** Of a step that `agent` answers: what its request does not show, and the guardrails of its answer. */
  answer({ task: { options } }: Step, agent: Agent): { today: string; guardrails: GuardrailIds } {
    const sides = [agent.options.guardrails, options.guardrails ?? options.guardrail].map(sidesOf);
    const idsOf = (side: 'input' | 'output'): string[][] =>
      sides.flatMap(({ [side]: set }) =>
        set ? [flatten(set).map((one) => digest(this.#guardrail(one)))] : [],
      );
    const today = digest([
      options.version,
      this.inTeam(agent, 'code'),
      this.#tools(options),
      ...this.#approach(options),
    ]);
    return { today, guardrails: { input: idsOf('input'), output: idsOf('output') } };
  }

  /** What a request does not show of the agent that makes it. */
  code({ options }: Agent): unknown {
    return [
      typeof options.llm === 'object' && this.#model(options.llm),
      this.#tools(options),
      this.#handoffs(options),
      ...this.#approach(options),
    ];
  }

  /** Empty unless there is something, so that other digests stay as they were. */
  #approach(options: ApproachOptions): unknown[] {
    return hiddenParts(options).map((part) =>
      typeof part === 'function' ? part : this.#model(part as Model),
    );
  }

  /** Of a task whose requests the engine does not see. */
  #ownApproach(options: ApproachOptions): unknown[] {
    const { reflection, planning, autonomy } = options;
    if (this.#isFormer || (reflection ?? planning ?? autonomy ?? null) === null) return [];
    const shaping = [
      'reflection',
      'planning',
      'autonomy',
      'rounds',
      'prompt',
      'maxSteps',
      'llm',
      'mode',
      'level',
    ];
    return [JSON.stringify({ reflection, planning, autonomy }, shaping), ...this.#approach(options)];
  }

  whole(agent: Agent): unknown {
    const { options } = agent;
    const guardrails = this.#guardrails(options.guardrails);
    if (!this.#isFormer) return [agent.handle.identity(), this.code(agent), guardrails];
    // Version 1's list, which no new setting joins.
    return [
      agent.instructions,
      this.#model(options.llm),
      ...(['temperature', 'maxTokens', 'baseUrl'] as const).map(
        (key) => options[key] ?? options.llmConfig?.[key],
      ),
      options.vision,
      schemaOf(options.outputSchema),
      this.#tools(options),
      guardrails,
      this.#handoffs(options),
    ];
  }

  inTeam(agent: Agent, part: 'whole' | 'code'): string {
    const [known, { manager, agents, llm }] = [this.#digests[part], this.#options];
    if (!known.has(agent)) {
      const managed = agent === manager ? agents?.map((one) => this.whole(one)) : undefined;
      known.set(agent, digest([this[part](agent), managed, typeof llm === 'object' && this.#model(llm)]));
    }
    return known.get(agent)!;
  }

  #handoffs({ handoffs }: Agent['options']): unknown {
    return handoffs?.map(handoff).map(({ agent, ...rest }) => [this.whole(agent), rest]);
  }

  #tools({ tools, toolFunctions, web }: ToolsOptions): unknown {
    const described = tools?.map((tool) => {
      if (makesOwnTool(tool)) {
        const member = tool as unknown as Agent | Team;
        if ('tasks' in member) return this.#team(member);
        return this.#isFormer ? [member.name, undefined, undefined, AGENT_AS_TOOL] : this.whole(member);
      }
      if (!('execute' in tool)) return tool;
      return [tool.name, tool.description, schemaOf(tool.parameters), sourceOf(tool.execute)];
    });
    const search = ownSearch(web);
    return search ? [described, toolFunctions, search] : [described, toolFunctions];
  }

  /** Of a team that a handler calls. Its variables that are objects are left out, since runs may change them. */
  called(team: Team): unknown {
    const { process, variables } = team.parts.plan.options;
    const wiring = team.tasks.map(({ options }) => [
      [
        options.loopOver,
        options.inputFile ?? options.inputFiles,
        options.images,
        options.when,
        ...(options.attachments ?? []),
      ],
      dependenciesOf(options).map((other) => (typeof other === 'string' ? other : other.name)),
    ]);
    const constants = Object.entries(variables ?? {}).filter(([, value]) => typeof value !== 'object');
    return [this.#team(team), process, wiring, constants];
  }

  /** Of a team in `tools`, whose prompts the engine does not see. */
  #team({ tasks, parts: { plan } }: Team): unknown {
    const prompts = tasks.map(({ description, expectedOutput }) => [description, expectedOutput]);
    const inner = new Outline(this.#isFormer ? 1 : 2, plan.options);
    return [prompts, this.#model(plan.options.llm), plan.steps.map((step) => inner.step(step))];
  }

  #model(llm: Model | undefined): unknown {
    if (typeof llm !== 'object' || llm === null) return llm;
    const { provider, modelId, generateText } = llm as unknown as Record<string, unknown>;
    const code = [provider, modelId, generateText];
    if (isAiSdkModel(llm)) return code;
    const settings = settingsOf(llm).list();
    if (settings.length > 0) return this.#isFormer ? code : [code, settings];
    if (String(generateText).includes('this.#')) notice(PRIVATE_SETTINGS, PRIVATE_SETTINGS);
    return code;
  }

  #guardrails(option: GuardrailsOption | undefined): unknown {
    if (!option) return undefined;
    const { input, output } = sidesOf(option);
    return [input, output].map((set) => flatten(set ?? []).map((one) => this.#guardrail(one)));
  }

  #guardrail(guardrail: Guardrail): unknown {
    const { name, onFail, identity } = guardrail;
    const hasJudge = guardrail instanceof LLMGuardrail && !this.#isFormer;
    return [name, onFail, hasJudge ? [identity, this.whole(guardrail.judge)] : identity];
  }
}

const PRIVATE_SETTINGS =
  'A model object has only private fields, so a resumed run cannot tell it from another of its class. Give it a modelId.';

function noticeHiddenSource({ name, task: { options } }: Step): void {
  if (
    options.version !== undefined ||
    !String(options.handler ?? options.execute).endsWith('[native code] }')
  )
    return;
  const text = `Task "${name}": its handler is a bound or built-in function, so a resumed run cannot see a change to its code. Give the task a version.`;
  notice(text, text);
}

const definitions = new WeakMap<object, string>();

/** Changes when the agent or team is edited. */
export function definitionOf(agent: object): string {
  if (!definitions.has(agent)) {
    const outline = new Outline(2);
    definitions.set(
      agent,
      digest('parts' in agent ? outline.called(agent as Team) : outline.whole(agent as Agent)),
    );
  }
  return definitions.get(agent)!;
}

/** For the key of a nested call's answer. `llm` is that of the agents' team. */
export function codeOf(agents: object[], llm?: Model): string {
  const outline = new Outline(2, { llm });
  return digest(agents.map((agent) => outline.inTeam(agent as Agent, 'code')));
}

export function fingerprints(steps: readonly Step[], of: 'all' | 'answers' = 'all'): Fingerprint[] {
  if (of === 'all') steps.forEach(noticeHiddenSource);
  const outlines = new Map<TeamOptions, Outline>();
  const today = ({ teamOptions }: Step): Outline =>
    outlines.get(teamOptions) ?? outlines.set(teamOptions, new Outline(2, teamOptions)).get(teamOptions)!;
  return steps.map((step) => ({
    ...(step.handler || !step.agent
      ? { today: of === 'all' ? today(step).step(step) : '', guardrails: { input: [], output: [] } }
      : today(step).answer(step, step.agent)),
    version: JSON.stringify(step.task.options.version) ?? null,
  }));
}

/** Asked for only by a run of version 1. */
export function formerFingerprints(steps: readonly Step[], team: TeamOptions): [string, boolean][] {
  const [former, ignores] = [new Outline(1, team), ignorePrompt(steps)];
  return steps.map((step, at) => [former.step(step), ignores[at]!]);
}

/** A function's source is fixed, unlike an agent's model object, a schema or a manager's guardrails. */
export function cannotChange({ handler, task: { options } }: Step): boolean {
  return Boolean(handler) && !(outputSchemaOf(options) ?? options.guardrails ?? options.guardrail);
}
