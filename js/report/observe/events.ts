import type { PraisonError } from '../../shared/errors';
import type { BatchState, EngineEvent, Failure, Listening, Usage } from '../../generated/wire';
import type { RunReport, TaskOutput } from '../report';

/** Which work an event is about. */
export interface EventOrigin {
  /** The task's name. That of a step follows its outer task's, as in `tickets.sort`. */
  task: string;
  /** Tells apart two visits to one task. */
  visit: number;
  /** For an item of a loop, or a step of its team: its place, from 0. */
  index?: number;
  /** For a step of an inner team: the work that the team runs for. */
  within?: EventOrigin;
  /** It comes from an agent or a team that was called in the task's handler, hook, tool or guardrail. */
  nested?: true;
}

/** What an agent does on the way to an answer. `span` pairs a start with its end. */
export type AgentEvent =
  | { type: 'request'; span: number; parent?: number; agent: string; provider: string; model: string }
  | { type: 'response'; span: number; usage: Usage; error?: PraisonError }
  | { type: 'toolCall'; span: number; parent?: number; id: string; tool: string; arguments: string }
  | { type: 'toolResult'; span: number; text: string; failed: boolean }
  /** Discard the task's tokens so far. */
  | { type: 'retry'; attempt: number; error: PraisonError };

export type TaskEvent =
  | AgentEvent
  /** A task that is skipped, or whose dependency failed, only ends. */
  | { type: 'taskStart' }
  | { type: 'loopStart'; total: number | null }
  /** News of a provider's batch that holds the loop's requests. One that was refused has no `id`. */
  | { type: 'batch'; id: string | null; state: BatchState; requests: number; finished: number | null }
  /** One or more tokens. An answer that a guardrail must see first has none. */
  | { type: 'token'; text: string }
  /** The tasks that run next. None, if the path ends here. */
  | { type: 'route'; to: string[] }
  | { type: 'taskEnd'; output: TaskOutput };

/** What `team.stream()` yields. The report comes last. */
export type TeamEvent = (TaskEvent & EventOrigin) | { type: 'report'; report: RunReport };

/** What observers need to know of a team's task. */
export interface ObservedTask {
  name: string;
  loops: boolean;
  handler: unknown;
  agent: { name: string } | undefined;
  traceContent: boolean | undefined;
}

/** Follows one run. It must not throw. */
export interface Observer {
  /** The least that it needs. Every `taskEnd` comes at any level. */
  readonly wants: Listening;
  /** The run begins. `close` is sure to follow. */
  open?(): void;
  onEvent(event: TeamEvent): void;
  /** Wraps the call of a handler, hook, tool or guardrail. */
  around?<T>(origin: EventOrigin, call: () => T, toolCall: number | null): T;
  /** The run is over. With an `error`, there was no report. */
  close?(error?: unknown): void;
}

const MOST_FIRST = ['tokens', 'events', 'tasks'] as const;

export function listeningOf(observers: readonly Observer[]): Listening | undefined {
  return MOST_FIRST.find((level) => observers.some(({ wants }) => wants === level));
}

export function fromEngine(
  event: EngineEvent,
  steps: readonly ObservedTask[],
  toError: (failure: Failure) => PraisonError,
): TaskEvent {
  switch (event.type) {
    case 'request':
    case 'toolCall':
      return { ...event, parent: event.parent ?? undefined };
    case 'response':
      return { ...event, error: event.error ? toError(event.error) : undefined };
    case 'retry':
      return { ...event, error: toError(event.error) };
    case 'route':
      return { ...event, to: event.to.map((task) => steps[task]!.name) };
    default:
      return event;
  }
}
