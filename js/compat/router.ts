import { Agent, agentCheck } from '../agent/agent';
import { optionError, PraisonError } from '../shared/errors';
import type { HandlerContext } from '../team/task';
import { callable, check, checkOptions, listOf, name, record, show, type Checks } from '../shared/options';
import type { RunOptions } from '../shared/run-options';
import { asker, runWith, stateOf } from './engine';
import { silentTeam } from '../team/run-alone';
import { throwFirstFailure } from '../report/report';
import type { Ask } from '../agent/team-runner';
import { isObject, isRecord } from '../shared/json';
import { route } from './route';
import { patternCheck, routeConditions, type RouteCondition } from './route-conditions';

/** It matches if a keyword or its pattern does, or its condition holds. */
export interface Route {
  agent: Agent;
  /** Looked for anywhere in the input, without regard to case. */
  keywords?: readonly string[];
  pattern?: RegExp;
  condition?: (input: string) => unknown;
  /** Lower is tried first. Routes without one come last, as listed. */
  priority?: number;
}

export interface RouterOptions {
  routes?: readonly Route[];
  /** When no route matches, the model of the first of these picks one by name and instructions. */
  agents?: readonly Agent[];
  /** Gets what nothing else fits. Without one, that is an error. */
  defaultAgent?: Agent;
}

/** Routes by name, which are tried as listed. */
export type NamedRoutes = Record<string, Route | Agent> & Pick<RouterOptions, 'defaultAgent'>;

/** Has the agent that was picked answer. */
type Answer = (agent: Agent, signal: AbortSignal | undefined) => Promise<string>;
type Choose = (input: string, answer: Answer, signal: AbortSignal | undefined) => Promise<string>;

interface Request {
  request: string;
  answer: Answer;
}

const routerChecks: Checks<RouterOptions> = {
  routes: listOf('routes', record),
  agents: listOf('agents', agentCheck),
  defaultAgent: agentCheck,
};

const routeChecks: Checks<Route> = {
  agent: agentCheck,
  keywords: listOf('non-empty strings', name),
  pattern: patternCheck,
  condition: callable,
  priority: check('a number', Number.isFinite),
};

/** Hands each request to one of several agents. */
export class Router {
  readonly #routes: { matches: RouteCondition; agent: Agent }[];
  readonly #otherwise: Choose;
  readonly #askers: Map<Agent, Ask>;

  constructor(given: RouterOptions | NamedRoutes) {
    const named = Object.entries(isObject(given) ? given : {}).filter(
      ([, one]) => isRecord(one) && 'agent' in one,
    );
    const options: RouterOptions =
      named.length > 0 ? { ...given, ...Object.fromEntries(named.map(([key]) => [key, undefined])) } : given;
    checkOptions('Router', undefined, options, routerChecks);
    const { agents, defaultAgent } = options;
    const routes = [
      ...(options.routes ?? []).map((one, at) => checkRoute(one, `routes[${at}]`)),
      ...named.map(([key, one]) => checkRoute(one as Route, key)),
    ];
    if (routes.length === 0 && !agents?.length) throw optionError('Router: it needs routes or agents.');
    const rank = ({ priority }: Route): number => priority ?? Number.MAX_VALUE;
    this.#routes = routes
      .toSorted((a, b) => rank(a) - rank(b))
      .map((one) => ({ matches: matcher(one), agent: one.agent }));
    const others = [...new Set([...(agents ?? []), ...(defaultAgent ? [defaultAgent] : [])])];
    this.#askers = new Map([...routes.map(({ agent }) => agent), ...others].map((one) => [one, asker(one)]));
    if (others.length > 1) this.#otherwise = bestOf(others, defaultAgent);
    else this.#otherwise = others[0] ? (_, answer, signal) => answer(others[0]!, signal) : refuse;
  }

  /** Resolves to the answer of the agent that `input` is routed to. It uses no chat history. */
  route(input: string, options?: RunOptions): Promise<string> {
    const answer: Answer = (agent, signal) => this.#askers.get(agent)!(input, signal);
    return this.#dispatch('route()', input, answer, options);
  }

  /** Like `route()`, but as a turn of that agent's `chat()`. */
  chat(input: string, options?: Parameters<Agent['chat']>[1]): Promise<string> {
    const answer: Answer = (agent, signal) => agent.chat(input, { ...options, signal });
    return this.#dispatch('chat()', input, answer, { signal: options?.signal });
  }

  async #dispatch(method: string, input: string, answer: Answer, options?: RunOptions): Promise<string> {
    if (typeof input !== 'string' || input.trim() === '')
      throw optionError(`Router: ${method} needs a request, not ${show(input)}.`);
    const branches = this.#routes.map(({ matches, agent }) => ({
      condition: () => matches(input),
      execute: () => answer(agent, options?.signal),
    }));
    return route(branches, () => this.#otherwise(input, answer, options?.signal), options);
  }
}

function checkRoute(one: Route, path: string): Route {
  checkOptions('Router', undefined, one, routeChecks, `${path}.`);
  if (one.agent && (one.keywords?.length || one.pattern || one.condition)) return one;
  throw optionError(`Router: ${path} needs an agent, and keywords or a condition, or a pattern.`);
}

function matcher({ keywords, pattern, condition }: Route): RouteCondition {
  const hasWord = keywords && routeConditions.keywords(keywords);
  const fits = pattern && routeConditions.pattern(pattern);
  return (input) => hasWord?.(input) || fits?.(input) || condition?.(input);
}

async function refuse(): Promise<never> {
  throw new PraisonError('INVALID_OUTPUT', 'No route matches the request. Give the router a defaultAgent.');
}

/** A decision task, which leads to a task for each agent. Numbers are its choices, as names need not differ. */
function bestOf(candidates: readonly Agent[], defaultAgent: Agent | undefined): Choose {
  const answering = candidates.map((agent, at) => ({ agent, name: String(at + 1) }));
  const roster = answering.map(({ agent, name }) => {
    const note = agent === defaultAgent ? ' (also takes whatever fits no other)' : '';
    return `${name}. ${agent.name}${note}: ${agent.instructions}`;
  });
  const routing = Object.fromEntries(answering.map(({ name }) => [name, name]));
  if (defaultAgent) routing.default = String(candidates.indexOf(defaultAgent) + 1);

  const team = silentTeam({
    verbose: false,
    variables: { roster: roster.join('\n') },
    tasks: [
      {
        name: 'choose an agent',
        agent: new Agent({ ...candidates[0]!.modelOptions, name: 'Router' }),
        description:
          'Pick the agent that is best suited to the request.\n\nAgents:\n{{roster}}\n\nRequest:\n{{state.request}}',
        routing,
      },
      ...answering.map(({ name, agent }) => ({
        name,
        handler: (context: HandlerContext) => stateOf<Request>(context).answer(agent, context.signal),
      })),
    ],
  });
  return async (request, answer, signal) => {
    const report = await runWith(team, { request, answer }, { signal });
    throwFirstFailure(report);
    return report.outputs.at(-1)!;
  };
}
