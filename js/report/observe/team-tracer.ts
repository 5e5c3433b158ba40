import { PraisonError } from '../../shared/errors';
import { hasResult, type RunReport, type TaskOutput } from '../report';
import type { EventOrigin, Observer, TeamEvent, ObservedTask } from './events';
import { contentIsAskedFor, type Otel } from './otel';
import { agentAttributes, Trace, type Ending, type OpenSpan } from './spans';

/** A span for a team's run, and under it one for each task and item. */
export class TeamTracer implements Observer {
  readonly wants = 'events';
  readonly #trace: Trace;
  readonly #steps: Map<string, ObservedTask>;
  readonly #content: boolean;
  readonly #open = new Map<string, OpenSpan>();
  #run!: OpenSpan;
  /** A task's completion hooks are called right after its end. */
  #lastEnded: OpenSpan | undefined;
  #report: RunReport | undefined;

  constructor(otel: Otel, steps: readonly ObservedTask[], content: boolean | undefined) {
    this.#trace = new Trace(otel);
    this.#steps = new Map(steps.map((step) => [step.name, step]));
    this.#content = contentIsAskedFor(content);
  }

  open(): void {
    const attributes = { 'gen_ai.operation.name': 'invoke_workflow' };
    this.#run = this.#trace.root('invoke_workflow', attributes, this.#content);
  }

  onEvent(event: TeamEvent): void {
    switch (event.type) {
      case 'report':
        return void (this.#report = event.report);
      case 'taskStart':
        return void this.#spanOf(event);
      case 'taskEnd':
        return this.#endTask(event, event.output);
      case 'request':
      case 'response':
      case 'toolCall':
      case 'toolResult':
      case 'retry':
        // A nested call makes its own spans.
        if (!event.nested) this.#spanOf(event).onEvent(event);
    }
  }

  around<T>(origin: EventOrigin, call: () => T, toolCall: number | null): T {
    return (this.#open.get(keyOf(origin)) ?? this.#lastEnded ?? this.#run).around(call, toolCall);
  }

  close(error?: unknown): void {
    for (const span of [...this.#open.values()].toReversed()) span.end({ status: 'cancelled' });
    this.#run.end(this.#report ? this.#endingOf(this.#report) : { status: 'failed', error });
  }

  /** The run's error is a task's, so its text is left out if that task's agent says so. */
  #endingOf(report: RunReport): Ending {
    const ending = endingOf(report);
    const source = report.tasks.find(({ error }) => error === ending.error);
    if (!source?.error || this.#steps.get(source.name)?.traceContent !== false) return ending;
    return { ...ending, error: new PraisonError(source.error.code, source.error.code) };
  }

  /** Starts it if need be, since a task that is skipped only ends. */
  #spanOf(origin: EventOrigin): OpenSpan {
    const open = this.#open.get(keyOf(origin));
    if (open) return open;
    const { task, visit, index, within } = origin;
    const { agent, handler, loops, traceContent } = this.#steps.get(task)!;
    const isItem = loops && index !== undefined;
    const outer = isItem ? { task, visit } : within;
    const parent = (outer && this.#open.get(keyOf(outer))) ?? this.#run;
    const span = parent.child(
      `${isItem ? 'item' : 'task'} ${task}`,
      {
        'praisonai.task.name': task,
        'praisonai.item.index': index,
        ...(agent && !handler && loops === isItem && agentAttributes(agent.name)),
      },
      traceContent ?? this.#content,
    );
    this.#open.set(keyOf(origin), span);
    return span;
  }

  #endTask(origin: EventOrigin, output: TaskOutput): void {
    const { status, prompt, error, attempts, cached, resumed } = output;
    const span = this.#spanOf(origin);
    this.#open.delete(keyOf(origin));
    this.#lastEnded = span;
    if (prompt !== undefined)
      span.recordMessages([{ role: 'user', text: prompt }], hasResult(output) ? output.raw : undefined);
    span.end({
      status,
      error: status === 'failed' ? (error ?? firstError(output.items)) : undefined,
      attributes: {
        'praisonai.attempts': attempts,
        'praisonai.cached': cached,
        'praisonai.resumed': resumed,
      },
    });
  }
}

function keyOf({ visit, index }: EventOrigin): string {
  return `${visit} ${index}`;
}

function endingOf({ status, tasks }: RunReport): Ending {
  if (status !== 'budget_exceeded')
    return { status, error: status === 'failed' ? firstError(tasks) : undefined };
  return { status, error: tasks.find(({ error }) => error?.code === 'BUDGET_EXCEEDED')?.error ?? status };
}

function firstError(entries: TaskOutput[] = []): unknown {
  return entries.find(({ status, error }) => status === 'failed' && error)?.error ?? 'failed';
}
