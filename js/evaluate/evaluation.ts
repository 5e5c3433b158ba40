// An evaluation from its options to its result: run the variants, judge each answer, add up.
import type { Usage } from '../generated/wire';
import { hasResult, type TaskOutput } from '../report/report';
import { show } from '../shared/options';
import { inTurn } from '../shared/terminal';
import { addUsage, addUsd, NO_USAGE } from '../shared/usage';
import type { Team } from '../team/team';
import { storePath } from '../team/team-run-options';
import { evaluationPage } from './html';
import { judgeAll, restOf } from './judge';
import { fillLabel, without } from './labels';
import { lookalikes, Matcher, truthOfReference, type Truth } from './matching';
import { refusal } from './options';
import { compare, scoreOf, tally } from './scores';
import { setUp, type Setup } from './setup';
import { hasStoredPart, storedRecords, type StoredRecord } from './stored';
import { summaryText } from './summary';
import { runTrial, type Row, type TrialRun } from './trial';
import type { EvaluateOptions, Evaluation, EvaluationData, VariantResult, Verdict } from './types';

interface Graded {
  /** Those that can be scored. */
  rows: Row[];
  /** By variant, then by row. */
  verdicts: Verdict[][];
  unmatched?: string[][];
  usage?: Usage;
}

interface Answer {
  row: Row;
  column: number;
  output: TaskOutput;
}

export async function runEvaluation(team: Team, options: EvaluateOptions): Promise<Evaluation> {
  const setup = setUp(team, options);
  const { names, path, verbose } = setup;
  const run = await runTrial(team, setup, options);
  const reached = run.rows.filter(({ outputs }) => outputs.every(Boolean));
  if (reached.length === 0)
    throw refusal(`none of the ${run.rows.length} rows drawn reached "${path.at(-1)!.name}".`);
  const isResumed = options.runId && run.report.tasks.some(hasStoredPart);
  const records = isResumed ? storedRecords(storePath(setup.store), options.runId!) : undefined;

  const graded =
    options.expected || options.reference
      ? match(reached, setup, options)
      : await gradeEach(reached, names, (answers) =>
          options.judge ? judge(answers, setup, run, records, options) : score(answers, options),
        );
  const { rows, verdicts } = graded;
  const results = names.map((name, column): [string, VariantResult] => {
    const usd = costOf(setup.variants[column]!, column, run.rows, records);
    const projectedUsd = usd === null ? null : (usd * run.available) / run.rows.length;
    const result: VariantResult = { ...scoreOf(rows, column, verdicts[column]!), usd, projectedUsd };
    if (column > 0) result.comparison = compare(verdicts[column]!, verdicts[0]!, names[0]!, names.length - 1);
    return [name, result];
  });
  const usage = addUsage(run.report.usage, graded.usage ?? NO_USAGE);
  const data: EvaluationData = {
    task: path.at(-1)!.name,
    variants: Object.fromEntries(results),
    available: run.available,
    sampled: run.rows.length,
    unlabelled: indexesLacking(reached, rows),
    notReached: indexesLacking(run.rows, reached),
    unmatchedLabels: tally(graded.unmatched ?? []),
    usage,
    usd: usage.usd,
  };
  if (verbose) inTurn(() => process.stdout.write(summaryText(data)));
  // Not enumerable, so that it still compares, logs and clones as plain data.
  return Object.defineProperty(data, 'toHTML', { value: () => evaluationPage(data) }) as Evaluation;
}

function match(
  reached: Row[],
  { names, templates, loopVar, path, variants }: Setup,
  { reference, fields }: EvaluateOptions,
): Graded {
  const truthOf = ({ item, outputs }: Row): Truth => {
    if (reference) return truthOfReference(outputs.at(-1), fields);
    const labels = Array.from(
      templates,
      ([field, template]) => [field, fillLabel(template, loopVar, item)] as const,
    );
    return new Map(labels.flatMap(([field, label]) => (label === undefined ? [] : [[field, { label }]])));
  };
  const rows = reached.filter((row) => truthOf(row).size > 0);
  if (rows.length === 0)
    throw refusal(
      `none of the ${reached.length} rows drawn has ${reference ? 'an answer from the reference' : 'a label'}.`,
    );
  const [truths, outputs] = [
    rows.map(truthOf),
    names.map((_, column) => rows.map((row) => row.outputs[column]!)),
  ];
  const exact = variants.flatMap(({ variant }) => lookalikes(path.at(-1)!, variant));
  const matcher = new Matcher(truths, outputs.flat(), exact);
  const verdicts = outputs.map((column) => column.map((output, at) => matcher.verdict(truths[at]!, output)));
  return { rows, verdicts, unmatched: reference ? [] : matcher.unmatched(truths) };
}

type Grades = Promise<{ verdicts: Verdict[]; usage?: Usage }>;

/** A row with no answer is wrong, and is not put to `grade`. */
async function gradeEach(
  rows: Row[],
  names: string[],
  grade: (answers: Answer[]) => Grades,
): Promise<Graded> {
  const table = names.map((_, column) => rows.map((row) => ({ row, column, output: row.outputs[column]! })));
  const answers = table.flat().filter(({ output }) => hasResult(output));
  const { verdicts, usage } = await grade(answers);
  const byAnswer = new Map(answers.map((answer, at) => [answer, verdicts[at]!]));
  return {
    rows,
    usage,
    verdicts: table.map((column) => column.map((one) => byAnswer.get(one) ?? { isRight: false })),
  };
}

async function score(answers: Answer[], options: EvaluateOptions): Grades {
  const verdicts: Verdict[] = [];
  for (const { row, output } of answers) {
    const isRight: unknown = await options.score!({ item: row.item, index: row.index, output });
    options.signal?.throwIfAborted();
    if (typeof isRight !== 'boolean')
      throw refusal(`score must give true or false, but gave ${show(isRight)} for item ${row.index}.`);
    verdicts.push({ isRight });
  }
  return { verdicts };
}

function judge(
  answers: Answer[],
  setup: Setup,
  run: TrialRun,
  records: StoredRecord[] | undefined,
  options: EvaluateOptions,
): Grades {
  const stored = new Map(records?.map((record) => [`${record.index} ${record.task}`, record]));
  const cases = answers.map(({ row, column, output }) => {
    const prompt = output.prompt ?? stored.get(`${output.index} ${setup.variants[column]!.path}`)?.prompt;
    return { asked: prompt ?? setup.hidden.reduce(without, row.item), answer: output.raw };
  });
  const { llm, store, verbose, budget, path } = setup;
  return judgeAll(cases, path, { llm, store, verbose, budget: restOf(budget, run.report) }, options);
}

function costOf(
  { task, path }: Setup['variants'][number],
  column: number,
  rows: Row[],
  records: StoredRecord[] | undefined,
): number | null {
  const parts =
    records?.filter((record) => record.task === path || record.task.startsWith(`${path}.`)) ??
    // A row that failed before the step stands in for it, with the cost of the steps before.
    rows.flatMap(({ outputs }) => outputs[column] ?? []).filter(({ name }) => name === task);
  return parts.map(({ usd }) => usd).reduce(addUsd, 0);
}

function indexesLacking(all: Row[], kept: Row[]): number[] {
  const known = new Set(kept);
  return all.filter((row) => !known.has(row)).map(({ index }) => index);
}
