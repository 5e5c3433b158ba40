// How far a call has come. The leader and the workers write it, and clients read it.
import type { Observer, TeamEvent } from '../report/observe/events';
import type { RunStore, Write } from './run-store';
import type { Progress, TaskProgress } from './options';

/** Workers count their items too, since the leader gathers them a chunk at a time. */
export function countItems(visit: number, items: number): Write {
  return ['HINCRBY', 'progress', [`done:${visit}`, items]];
}

export class ProgressLog implements Observer {
  readonly wants = 'tasks';
  readonly #visits = new Map<number, TaskProgress>();
  readonly #changed = new Set<number>();

  onEvent(event: TeamEvent): void {
    if (event.type === 'report') return;
    const known = this.#visits.get(event.visit) ?? { name: event.task, status: 'running' };
    if (event.type === 'loopStart') Object.assign(known, { total: event.total ?? undefined, done: 0 });
    else if (event.type === 'taskEnd' && event.index === undefined) known.status = event.output.status;
    else if (event.type === 'taskEnd') known.done!++;
    this.#visits.set(event.visit, known);
    this.#changed.add(event.visit);
  }

  /** What has changed since the last time. */
  take(): Write {
    const values = [...this.#changed].flatMap((visit) => [visit, JSON.stringify(this.#visits.get(visit))]);
    this.#changed.clear();
    return ['HSET', 'progress', values];
  }
}

export async function readProgress(store: RunStore): Promise<Progress> {
  const fields = await store.readAll('progress');
  // Keys that are numbers come in ascending order.
  const visits = Object.keys(fields).filter((field) => !field.startsWith('done:'));
  const tasks = visits.map((visit) => {
    const task: TaskProgress = JSON.parse(fields[visit]!);
    if (task.total === undefined) return task;
    return {
      ...task,
      done: Math.min(task.total, Math.max(task.done!, Number(fields[`done:${visit}`] ?? 0))),
    };
  });
  return { runId: store.runId, tasks };
}
