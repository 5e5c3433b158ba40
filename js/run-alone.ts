import type { Agent } from './agent';
import type { TaskOutput } from './report';
import type { RunOptions } from './run-options';
import { Task } from './task';
import { dependenciesOf, type TaskOptions } from './task-options';
import { Team } from './team';

/** Runs one task as a team of its own, with those it depends on, and throws if it fails. */
export async function runAlone(
  task: Task | TaskOptions,
  agent: Agent,
  options?: RunOptions,
): Promise<TaskOutput> {
  const tasks = new Set([task]);
  for (const known of tasks) {
    for (const other of dependenciesOf(known instanceof Task ? known.options : known)) {
      if (typeof other !== 'string') tasks.add(other);
    }
  }
  const { verbose, pretty } = agent;
  const team = new Team({ agents: [agent], tasks: [...tasks], process: 'parallel', verbose, pretty });
  const report = await team.run(undefined, options);
  if (report.status === 'cancelled') options?.signal?.throwIfAborted();
  const failed = report.tasks.filter((entry) => entry.error);
  const own = report.tasks[0]!;
  if (own.error) throw failed.find((entry) => entry.error?.code !== 'DEPENDENCY_FAILED')?.error;
  return own;
}
