// The files that a team names: which are one file, and which hold labels.
import { basename, resolve } from 'node:path';
import type { Variables } from '../shared/json';
import type { Step } from '../team/step';
import { slotText, valueAt } from '../team/variables';
import { SLOT } from './labels';

export class Files {
  readonly #variables: Variables;

  /** `variables` are those that the run begins with. */
  constructor(variables: Variables) {
    this.#variables = variables;
  }

  #resolve(file: string): string {
    return resolve(
      file.replace(SLOT, (slot, name: string) => slotText(valueAt(this.#variables, name.trim()) ?? slot)),
    );
  }

  isSame(one: string | undefined, other: string | undefined): boolean {
    return Boolean(one && other && this.#resolve(one) === this.#resolve(other));
  }

  /** A name for its stand-in. It has no slot, whose value could lead out of the stand-in's folder. */
  nameOf(file: string): string {
    const name = basename(this.#resolve(file));
    return name.replace(SLOT, 'file') + (name.endsWith('}}') ? '.jsonl' : '');
  }

  /** An output file has its loop's input columns, so labels pass along a chain of loops in either direction. */
  labelled(loop: Step, steps: Step[]): { files: string[]; list: string | undefined } {
    const { inputFile, loopOver } = loop.task.options;
    const files = inputFile ? [inputFile] : [];
    let list = loopOver;
    const holds = (file: string | undefined): boolean => files.some((own) => this.isSame(own, file));
    const rest = new Set(steps.filter(({ loops, outer }) => loops && !outer).map(({ task }) => task.options));
    for (let size = 0; size !== rest.size;) {
      size = rest.size;
      for (const own of rest) {
        if (!holds(own.inputFile) && !holds(own.outputFile) && !(list && own.loopOver === list)) continue;
        rest.delete(own);
        files.push(...[own.inputFile ?? [], own.outputFile ?? []].flat());
        list ??= own.loopOver;
      }
    }
    return { files, list };
  }
}
