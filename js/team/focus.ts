// What an evaluation adds to the options of the team and the tasks that it builds.
import type { FocusSpec, Withheld } from '../generated/wire';

export const FOCUS: unique symbol = Symbol('focus');

export interface Focused {
  [FOCUS]?: {
    /** On a loop. */
    withheld?: Withheld;
    /** On a team that holds the task, or the task whose step it is. */
    spec?: FocusSpec;
    /** On the outermost team: a list's item, less its labels. */
    shown?: (item: unknown) => unknown;
    /** On the outermost team: is given each item of a sample, with its labels. */
    onItem?: (task: string, index: number, item: unknown, available: number) => void;
  };
}
