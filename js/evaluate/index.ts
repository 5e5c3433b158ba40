import type { Team } from '../team/team';
import type { EvaluateOptions, Evaluation } from './types';

/**
 * Scores one loop, or one step of a row's team, on a sample of its input.
 * @throws {TeamError} if it did not finish, as when the budget ran out.
 * @throws the signal's reason, if it is cancelled.
 */
export async function evaluate<Name extends string = 'current', Item = unknown>(
  team: Team,
  options: EvaluateOptions<Name, Item>,
): Promise<Evaluation<Name, Item>> {
  const { runEvaluation } = await import('./evaluation');
  return runEvaluation(team, options as EvaluateOptions) as Promise<Evaluation<Name, Item>>;
}
