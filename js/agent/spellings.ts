// PraisonAI's other ways to write an agent's options, turned into the ones that the engine has.
import { fallbackCheck, type Fallback } from '../model/fallback';
import { llmCheck, type Model } from '../model/llm';
import { optionError } from '../shared/errors';
import { isObject } from '../shared/json';
import {
  callable,
  check,
  count,
  either,
  flag,
  listOf,
  name,
  nested,
  oneOf,
  type Check,
  type Checks,
} from '../shared/options';
import { notice } from '../shared/terminal';
import type { AgentSettings } from './agent-options';
import type { AutonomyOptions } from './approach';
import type { Approval } from './approval';
import { heldSessionCheck, type HeldSession } from './held-session';

export interface Spellings {
  /** Another spelling of `llm`. */
  model?: Model;
  /** The models that take over, in this order, when one is down, out of credit or limited for too long. */
  fallback?: readonly Fallback[] | { models: readonly Fallback[]; retries?: number };
  /** Another spelling of `llm` and `fallback`. */
  failover?: {
    primary?: Model;
    fallbacks: readonly Fallback[];
    strategy?: 'priority' | 'round-robin';
    healthCheck?: boolean;
  };
  /** Ask before a tool runs: every tool, those whose names hold one of these words, or as the options say. */
  approval?: Approval;
  /** A `Session` that holds its conversation, in place of `db` and `sessionId`. Agents may share one. */
  session?: HeldSession;
}

const names = listOf("tools' names", name);

const approvalCheck: Check = either(
  flag,
  names,
  nested({
    autoApprove: names,
    autoDeny: names,
    handler: callable,
    // Node would fire a longer timer at once.
    timeout: check(
      'a whole number of milliseconds, from 1 to 2147483647',
      (value) => Number.isInteger(value) && Number(value) >= 1 && Number(value) < 2 ** 31,
    ),
  }),
);

const withList = (key: string, fields: Record<string, Check>): Check => ({
  ...check(`{ ${key} }`, (value) => isObject(value) && Array.isArray(value[key])),
  fields: { ...fields, [key]: fallbackCheck },
});

export const spellingChecks: Checks<Spellings> = {
  model: llmCheck,
  fallback: either(fallbackCheck, withList('models', { retries: count })),
  failover: withList('fallbacks', {
    primary: llmCheck,
    strategy: oneOf('priority', 'round-robin'),
    healthCheck: flag,
  }),
  approval: approvalCheck,
  session: heldSessionCheck,
};

function autonomyOf(agent: string, approval: Approval): AutonomyOptions {
  return {
    approve: async (call, { signal }) => (await import('./approval')).decide(agent, approval, call, signal),
    maxRepeats: Infinity,
  };
}

export function respelled<Rest extends Omit<AgentSettings, 'fallback'>>(
  name: string,
  { model, fallback, failover, approval, session, ...rest }: Rest & Spellings,
): Rest & AgentSettings {
  const options = rest as Rest & AgentSettings;
  const set = <Key extends keyof AgentSettings>(key: Key, from: string, value: AgentSettings[Key]): void => {
    if (value === undefined || value === null) return;
    if ((options[key] ?? null) !== null)
      throw optionError(`Agent "${name}": give ${key} or ${from}, not both.`);
    (options as AgentSettings)[key] = value;
  };
  const list = fallback && 'models' in fallback ? fallback : { models: fallback, retries: undefined };
  set('llm', 'model', model);
  set('llm', 'failover.primary', failover?.primary);
  set('fallback', 'fallback', list.models);
  set('fallback', 'failover', failover?.fallbacks);
  set('retries', 'fallback.retries', list.retries);
  set('db', 'session', session);
  set('sessionId', 'session', session?.id);
  set('autonomy', 'approval', approval ? autonomyOf(name, approval) : undefined);
  if (failover?.strategy === 'round-robin' || failover?.healthCheck === false) {
    const text = `Agent option "failover": 'round-robin' and healthCheck: false are accepted but not yet honoured.`;
    notice(text, `${text} Models are tried in order, and one that has just failed is passed over.`);
  }
  return options;
}
