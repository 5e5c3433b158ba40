import { agentCheck, type Agent } from '../../agent/agent';
import type { Ask } from '../../agent/team-runner';
import {
  callable,
  check,
  checkArgument,
  checkOptions,
  flag,
  listOf,
  name,
  record,
  text,
  type Checks,
} from '../../shared/options';
import { runChecks, type RunOptions } from '../../shared/run-options';
import { inTurn, oneLine } from '../../shared/terminal';
import { asker } from '../engine';
import { route } from '../route';
import type { RouteCondition, RouteContext } from '../route-conditions';

export interface RouterAgentRoute {
  agent: Agent;
  condition: RouteCondition;
  /** Higher is tried first, unlike in a `Router`. Default: 0. */
  priority?: number;
}

export interface RouterAgentOptions {
  routes?: readonly RouterAgentRoute[];
  defaultAgent?: Agent;
  /** Print each choice to stderr. Default: false. */
  verbose?: boolean;
}

interface Routed {
  agent: Agent;
  response: string;
}

const checks: Checks<RouterAgentOptions> = {
  routes: listOf('routes', record),
  defaultAgent: agentCheck,
  verbose: flag,
};
const routeChecks: Checks<RouterAgentRoute> = {
  agent: agentCheck,
  condition: callable,
  priority: check('a number', Number.isFinite),
};
const contextChecks: Checks<RouteContext & RunOptions> = {
  ...runChecks,
  history: listOf('strings', text),
  metadata: record,
};

/** A router that says which agent answered, and whose conditions are given a context. It uses no chat history. */
export class RouterAgent {
  #routes: RouterAgentRoute[] = [];
  readonly #options: RouterAgentOptions;
  readonly #askers = new Map<Agent, Ask>();

  constructor(options: RouterAgentOptions = {}) {
    checkOptions('RouterAgent', undefined, options, checks);
    this.#options = { ...options };
    for (const one of options.routes ?? []) this.addRoute(one);
  }

  addRoute(added: RouterAgentRoute): this {
    checkOptions('RouterAgent', undefined, added, routeChecks);
    checkArgument('RouterAgent', "a route's agent", added.agent, agentCheck);
    checkArgument('RouterAgent', "a route's condition", added.condition, callable);
    this.#routes = [...this.#routes, { ...added }].toSorted((a, b) => (b.priority ?? 0) - (a.priority ?? 0));
    return this;
  }

  /** Resolves to `null` if no route matches and there is no `defaultAgent`. */
  async route(input: string, options: RouteContext & RunOptions = {}): Promise<Routed | null> {
    checkArgument('RouterAgent', 'the request', input, name);
    checkOptions('RouterAgent.route()', undefined, options, contextChecks);
    const { signal, ...context } = options;
    const branches = this.#routes.map(({ agent, condition }) => ({
      condition: () => condition(input, context),
      execute: () => agent,
    }));
    const agent = (await route(branches, undefined, { signal })) ?? this.#options.defaultAgent;
    if (this.#options.verbose)
      inTurn(() => console.error(oneLine(agent ? `Routed to "${agent.name}".` : 'No route matches.')));
    if (!agent) return null;
    if (!this.#askers.has(agent)) this.#askers.set(agent, asker(agent));
    return { agent, response: await this.#askers.get(agent)!(input, signal) };
  }
}

export function createRouter(options?: RouterAgentOptions): RouterAgent {
  return new RouterAgent(options);
}
