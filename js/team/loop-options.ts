import type { LoopSpec, Reduce } from '../generated/wire';
import {
  amount,
  check,
  concurrencyCheck,
  either,
  flag,
  limit,
  name,
  wireLimit,
  type Checks,
} from '../shared/options';
import { FOCUS, type Focused } from './focus';
import { storeFile } from './team-run-options';

export interface LoopOptions {
  /** The run variable that holds an array, or an iterable such as a generator, a stream or a cursor. The task runs once for each item. */
  loopOver?: string;
  /** A CSV, TSV, JSON, JSON Lines or text file, gzipped or not, or an `.xlsx`, `.xls` or `.ods` workbook. The task runs once for each row. Variables in the path are filled. */
  inputFile?: string;
  /** A glob, or several. The task runs once for each file, and has `{{path}}`, `{{name}}` and `{{content}}`. */
  inputFiles?: string | readonly string[];
  /** The slot that stands for the item. Default: `item`. */
  loopVar?: string;
  /** Run only the first so many items. A later run with the same `runId` reuses them. */
  limit?: number;
  /** Run only so many items, drawn at random from the whole input, and the same each time. A later run with the same `runId` reuses them. */
  sample?: number;
  /** `false` leaves the items' results out of memory and the report. Needs `outputFile`. */
  keepResults?: boolean;
  /** The most items that run at once. Default: the team's if it sets one, or else as many as the provider takes, from 16. */
  concurrency?: number;
  /** Milliseconds for which a loop probes a server that is down before it stops. Default: 30 minutes, or 5 s if it has never answered. */
  outageTimeout?: number;
  /** Whether the file has a header row. Default: worked out from the columns that the task names. */
  header?: boolean;
  /** The file's separator, when it cannot be told. */
  separator?: string;
  /** The file's encoding, such as `windows-1252`, when it cannot be told. */
  encoding?: string;
  /** The workbook's sheet, by its name or its number from 1. Needed only if several hold data. */
  sheet?: string | number;
}

export const loopChecks: Checks<LoopOptions> = {
  loopOver: name,
  inputFile: name,
  inputFiles: either(
    name,
    check(
      'an array of globs',
      (value) => Array.isArray(value) && value.length > 0 && [...value].every(name.test),
    ),
  ),
  loopVar: name,
  limit,
  sample: limit,
  keepResults: flag,
  concurrency: concurrencyCheck,
  outageTimeout: amount,
  header: flag,
  separator: check('one ASCII character', (value) => typeof value === 'string' && /^[\t -~]$/.test(value)),
  encoding: name,
  sheet: check('a name, or a whole number from 1', (value) =>
    typeof value === 'string' ? value !== '' : Number.isSafeInteger(value) && Number(value) >= 1,
  ),
};

export function reduceSpec({ concurrency, outageTimeout }: LoopOptions, reduce: Reduce): LoopSpec {
  // No slot has an empty name.
  const loopVar = reduce.groupBy ? 'group' : '';
  return { reduce, loopVar, concurrency: wireLimit(concurrency), outageTimeout };
}

export function loopSpec(options: LoopOptions, store: string | undefined): LoopSpec | undefined {
  const { loopOver, inputFile, loopVar, concurrency, outageTimeout, header, separator, encoding } = options;
  const { inputFiles } = options;
  if (!loopOver && !inputFile && !inputFiles) return undefined;
  return {
    loopOver,
    inputFile,
    ...(inputFiles && { inputFiles: [inputFiles].flat(), store: storeFile(store) }),
    loopVar,
    limit: options.limit,
    sample: options.sample,
    withheld: (options as Focused)[FOCUS]?.withheld,
    keepResults: options.keepResults,
    concurrency: wireLimit(concurrency),
    outageTimeout,
    header,
    separator,
    encoding,
    sheet: options.sheet,
  };
}
