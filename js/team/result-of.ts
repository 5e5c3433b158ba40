// Which result a task, a plain object or a name stands for, in a report or a handler.
import { optionError } from '../shared/errors';
import { nameOf, noResult, type TaskOutput } from '../report/report';
import type { Step } from './step';
import type { TaskReference } from './task';
import { outputSchemaOf } from './task-options';

/** The name of one of the tasks that `from` can see: those of its team, and of the teams around that. */
export function nameFrom(from: Step | undefined, reference: unknown): string {
  const name = nameOf(reference);
  const hidden: Set<string>[] = [];
  for (let step = from; step; step = step.outer) {
    const found =
      typeof reference === 'string'
        ? step.siblings.steps.find(({ ownName }) => ownName === reference)
        : step.siblings.steps[step.siblings.byReference.get(reference as TaskReference) ?? -1];
    if (found && hidden.some((names) => names.has(found.ownName))) {
      throw optionError(
        `resultOf(): a step cannot see the outer task "${found.name}", which is a loop or shares its name with a step.`,
      );
    }
    if (found && typeof reference !== 'string') checkSteps(found);
    if (found) return found.ownName;
    if (step.outer) hidden.push(step.outer.team!.hiddenResults);
  }
  throw optionError(`resultOf(): ${name ? `task "${name}"` : 'that task'} is not one of this team's tasks.`);
}

/** A step with no schema is typed as text, which it is not if its agent has one. */
function checkSteps({ team }: Step): void {
  const step = team?.steps.find(
    ({ task, agent, handler }) => !handler && agent?.options.outputSchema && !outputSchemaOf(task.options),
  );
  if (step) {
    throw optionError(
      `resultOf(): step "${step.name}" takes its schema from its agent, so its type is not known. Set outputSchema on the step too, or pass a name.`,
    );
  }
}

/** `results` is the handler's own, so that in a stored run this counts as a read. */
export function resultFrom(from: Step, results: Record<string, TaskOutput>, reference: unknown): TaskOutput {
  const name = nameFrom(from, reference);
  if (Object.hasOwn(results, name)) return results[name]!;
  throw noResult(name, undefined);
}
