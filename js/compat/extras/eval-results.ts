import { optionError } from '../../shared/errors';
import {
  amount,
  checkArgument,
  checkOptions,
  flag,
  fraction,
  listOf,
  name,
  positive,
  record,
  show,
  text,
  type Checks,
} from '../../shared/options';
import { oneLine } from '../../shared/terminal';
import { asPercent, mean } from './figures';

export interface EvalRecord {
  id: string;
  name: string;
  passed: boolean;
  /** From 0 to 1. Default: 1 for a pass, else 0. */
  score: number;
  /** In milliseconds. */
  duration?: number;
  timestamp: number;
  category?: string;
  input?: string;
  output?: string;
  expected?: string;
  error?: string;
}

type NewEvalRecord = Pick<EvalRecord, 'name' | 'passed'> & Partial<EvalRecord>;

export type EvalTotals = Record<
  'totalTests' | 'passedTests' | 'failedTests' | 'passRate' | 'avgScore' | 'avgDuration',
  number
>;

const checks: Checks<EvalRecord> = {
  id: name,
  name,
  passed: flag,
  score: fraction,
  duration: amount,
  timestamp: amount,
  category: name,
  input: text,
  output: text,
  expected: text,
  error: text,
};

function complete(given: NewEvalRecord): EvalRecord {
  checkOptions('EvalResults', undefined, given, checks);
  checkArgument('EvalResults', 'name', given.name, name);
  checkArgument('EvalResults', 'passed', given.passed, flag);
  const { id, score, passed, timestamp } = given;
  return {
    ...given,
    id: id ?? crypto.randomUUID(),
    score: score ?? Number(passed),
    timestamp: timestamp ?? Date.now(),
  };
}

function totalsOf(records: EvalRecord[]): EvalTotals {
  const passedTests = records.filter(({ passed }) => passed).length;
  return {
    totalTests: records.length,
    passedTests,
    failedTests: records.length - passedTests,
    passRate: passedTests / (records.length || 1),
    avgScore: mean(records.map(({ score }) => score)),
    avgDuration: mean(records.flatMap(({ duration }) => duration ?? [])),
  };
}

/** A log of tests' results, with their totals. */
export class EvalResults {
  readonly #records = new Map<string, EvalRecord>();

  /** Adds a result, in place of any with its id. */
  add(given: NewEvalRecord): EvalRecord {
    const added = complete(given);
    this.#records.set(added.id, added);
    return added;
  }

  categorize(id: string, category: string): void {
    checkArgument('EvalResults', 'a category', category, name);
    const found = this.#records.get(id);
    if (!found) throw optionError(`EvalResults: no result has the id ${show(id)}.`);
    found.category = category;
  }

  aggregate(): EvalTotals {
    return totalsOf([...this.#records.values()]);
  }

  /** Results with no category are under `'uncategorized'`. */
  aggregateByCategory(): Map<string, EvalTotals> {
    return new Map(this.#totalsBy(({ category }) => category ?? 'uncategorized'));
  }

  /** One point for each window that has results, oldest first. */
  getTrend(windowMs = 60_000): Record<'timestamp' | 'passRate' | 'avgScore' | 'testCount', number>[] {
    checkArgument('EvalResults', 'the window', windowMs, positive);
    return this.#totalsBy(({ timestamp }) => timestamp - (timestamp % windowMs))
      .map(([timestamp, { passRate, avgScore, totalTests }]) => ({
        timestamp,
        passRate,
        avgScore,
        testCount: totalTests,
      }))
      .toSorted((a, b) => a.timestamp - b.timestamp);
  }

  /** As Markdown. */
  formatTable(): string {
    const rows = [...this.#records.values()].map(({ name, passed, score, duration }) => {
      const time = typeof duration === 'number' ? `${Math.round(duration)}ms` : '';
      return `| ${oneLine(name).replace(/[\\|]/g, '\\$&')} | ${passed ? 'yes' : 'no'} | ${asPercent(score)} | ${time} |`;
    });
    return ['| Name | Passed | Score | Duration |', '|---|---|---|---|', ...rows].join('\n');
  }

  formatSummary(): string {
    const { totalTests, passedTests, failedTests, passRate, avgScore } = this.aggregate();
    return `Tests: ${totalTests} | Pass: ${passedTests} | Fail: ${failedTests} | Rate: ${asPercent(passRate)} | Avg Score: ${asPercent(avgScore)}`;
  }

  export(): EvalRecord[] {
    return structuredClone([...this.#records.values()]);
  }

  /** Adds all that `export()` gave, or none. */
  import(records: readonly NewEvalRecord[]): void {
    checkArgument('EvalResults', 'what import() is given', records, listOf('results', record));
    for (const one of records.map(complete)) this.#records.set(one.id, one);
  }

  #totalsBy<Key>(keyOf: (one: EvalRecord) => Key): [Key, EvalTotals][] {
    const groups = new Map<Key, EvalRecord[]>();
    for (const one of this.#records.values()) {
      const key = keyOf(one);
      if (!groups.get(key)?.push(one)) groups.set(key, [one]);
    }
    return [...groups].map(([key, records]) => [key, totalsOf(records)]);
  }
}

export function createEvalResults(): EvalResults {
  return new EvalResults();
}
