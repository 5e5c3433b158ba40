// Runs the variants on a sample, and lines their answers up by row.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { ErrorCode } from '../generated/wire';
import { hasResult, unlessCancelled, type RunReport, type TaskOutput } from '../report/report';
import { PraisonError } from '../shared/errors';
import { isRecord } from '../shared/json';
import type { DryRunReport } from '../team/dry-run';
import { FOCUS } from '../team/focus';
import { isIterable } from '../team/iterables';
import type { Step } from '../team/step';
import { Team, type TeamInput } from '../team/team';
import { TeamError } from '../team/team-error';
import type { Files } from './files';
import { refusal } from './options';
import type { Setup } from './setup';
import { TrialTeam, type Trial } from './trial-team';
import type { EvaluateOptions } from './types';

export interface Row {
  index: number;
  item: unknown;
  /** By variant. It is the row's own failure if that came first, and `undefined` if its route led elsewhere. */
  outputs: (TaskOutput | undefined)[];
}

export interface TrialRun {
  report: RunReport;
  rows: Row[];
  /** How many the input has. */
  available: number;
}

interface Sample {
  items: Map<number, unknown>;
  available: number;
}

/** These say nothing of a variant's answers, even in one row. */
const ALWAYS_FATAL = new Set<ErrorCode | undefined>([
  'BUDGET_EXCEEDED',
  'MISSING_API_KEY',
  'MODEL_NOT_FOUND',
  'NO_CREDIT',
  'BATCH_CANCELLED',
  'INVALID_OPTION',
  'MISSING_PACKAGE',
  'STORE_FAILED',
  'INTERNAL',
]);
/** Only these make a score of 0 when every row fails. */
const OF_ANSWERS = new Set<ErrorCode | undefined>([
  'INVALID_OUTPUT',
  'OUTPUT_BLOCKED',
  'EMPTY_ANSWER',
  'TRUNCATED',
  'REFUSED',
  'CONTENT_FILTERED',
  'MAX_ROUNDS',
]);

const CODE_OF_STATUS: Partial<Record<RunReport['status'], ErrorCode>> = {
  budget_exceeded: 'BUDGET_EXCEEDED',
  paused: 'AWAITING_APPROVAL',
  awaiting_batch: 'AWAITING_BATCH',
};

export function unfinished(report: RunReport, cause: PraisonError): TeamError {
  return new TeamError('The evaluation did not finish', cause, report);
}

/** Throws unless the run has come to its end, with or without failed rows. */
export function checkEnded(report: RunReport, signal: AbortSignal | undefined): void {
  const { status, tasks } = unlessCancelled(report, signal);
  if (status === 'completed' || status === 'failed') return;
  const code = CODE_OF_STATUS[status] ?? 'DEPENDENCY_FAILED';
  const cause = tasks.findLast(({ error }) => error?.code === code)?.error;
  throw unfinished(report, cause ?? new PraisonError(code, `Its run ended as ${status}.`));
}

function collector(samples: Map<string, Sample>): Trial['onItem'] {
  return (task, index, item, available) => {
    if (!samples.has(task)) samples.set(task, { items: new Map(), available });
    samples.get(task)!.items.set(index, item);
  };
}

/** An iterable can be read only once, so its sample is drawn first, and the variants get that as a list. */
async function drawFirst(
  team: Team,
  { loopOver }: Step['task']['options'],
  sample: number,
  { input, signal }: EvaluateOptions,
): Promise<{ input?: TeamInput; drawn?: Sample }> {
  const given = isRecord(input) ? input : undefined;
  const rows = loopOver && (given?.[loopOver] ?? team.parts.variables?.[loopOver]);
  if (!isIterable(rows) || Array.isArray(rows) || rows instanceof Set || rows instanceof Map)
    return { input };
  if (typeof input === 'string') throw refusal(`with text as input, "${loopOver}" must be an array.`);
  const samples = new Map<string, Sample>();
  const withheld = { fields: [], isRequired: false };
  const task = { name: 'draw', loopOver, sample, handler: () => '', [FOCUS]: { withheld } };
  const options = { tasks: [task], verbose: false, [FOCUS]: { onItem: collector(samples) } };
  const report = await new Team(options).run({ [loopOver!]: rows }, { signal });
  checkEnded(report, signal);
  const error = report.tasks.find((entry) => entry.index === undefined)?.error;
  if (error) throw unfinished(report, error);
  const drawn = samples.get(task.name);
  return { input: { ...given, [loopOver!]: [...(drawn?.items.values() ?? [])] }, drawn };
}

/** Variants run side by side, so the others would be paid for while one could not even read its rows. */
function checkVariants({ tasks }: DryRunReport, { variants }: Setup): void {
  for (const { name, task } of variants) {
    const error = tasks.find((own) => own.name === task && own.rows === null)?.errors[0];
    if (error?.code === 'BAD_FILE' || error?.code === 'BAD_VARIABLE')
      throw new PraisonError(error.code, `evaluate(): variant "${name}": ${error.message}`);
  }
}

export async function runTrial(team: Team, trial: Setup, options: EvaluateOptions): Promise<TrialRun> {
  const [{ plan }, loop, samples] = [team.parts, trial.path[0]!, new Map<string, Sample>()];
  const { runId, signal, approvals, batch, context } = options;
  const writes = plan.steps.some((step) => step !== loop && step.task.options.outputFile);
  const folder = writes ? await mkdtemp(join(tmpdir(), 'praisonai-evaluate-')) : tmpdir();
  try {
    const copy = new TrialTeam(plan, { ...trial, folder, onItem: collector(samples) }).build();
    const { input, drawn } = await drawFirst(team, loop.task.options, trial.sample, options);
    if (trial.variants.length > 1) {
      const unwatched = new TrialTeam(plan, { ...trial, folder, onItem() {} }).build();
      checkVariants(await unwatched.run(input, { signal, context, dryRun: true }), trial);
    }
    const report = await copy.run(input, { runId, signal, approvals, batch, context });
    checkEnded(report, signal);
    const rows = rowsOf(report, trial, samples.get(loop.name));
    const origins = [...writersOf(loop, plan.steps, samples, trial.files), ...(drawn ? [drawn] : [])];
    for (const { items } of origins) {
      const indexes = [...items.keys()];
      for (const row of rows) row.index = indexes[row.index]!;
    }
    return { report, rows, available: (origins.at(-1) ?? samples.get(loop.name)!).available };
  } finally {
    if (writes) await rm(folder, { recursive: true, force: true });
  }
}

/** The samples of the loops through whose output files the rows of `loop` have come, nearest first. */
function writersOf(loop: Step, steps: Step[], samples: Map<string, Sample>, files: Files): Sample[] {
  const writer = steps.find(
    (step) =>
      step !== loop &&
      samples.has(step.name) &&
      files.isSame(step.task.options.outputFile, loop.task.options.inputFile),
  );
  return writer ? [samples.get(writer.name)!, ...writersOf(writer, steps, samples, files)] : [];
}

function rowsOf(report: RunReport, { path, variants }: Setup, sample: Sample | undefined): Row[] {
  const columns = variants.map(({ task }) => {
    const [loop, ...steps] = [...path.slice(0, -1).map(({ ownName }) => ownName), task];
    const entries = report.tasks.filter(({ name }) => name === loop);
    const byIndex = new Map(entries.map((entry) => [entry.index, entry]));
    // A loop has an entry of its own only if it broke off or never began.
    const broken =
      byIndex.get(undefined)?.error ?? (sample ? undefined : report.tasks.find(({ error }) => error)?.error);
    if (broken) throw unfinished(report, broken);
    if (!sample) throw refusal(`"${loop}" has no rows: its input is empty, or no route led to it.`);
    const outputs = [...sample.items.keys()].map((index) => {
      if (byIndex.has(index)) return steps.reduce(stepOf, byIndex.get(index));
      throw unfinished(
        report,
        new PraisonError('DEPENDENCY_FAILED', `"${loop}" was stopped before item ${index}.`),
      );
    });
    checkFailures(
      report,
      outputs.filter((output) => output !== undefined),
    );
    return outputs;
  });
  return [...sample!.items].map(([index, item], at) => ({
    index,
    item,
    outputs: columns.map((column) => column[at]),
  }));
}

function stepOf(row: TaskOutput | undefined, name: string): TaskOutput | undefined {
  const step = row?.steps?.find((own) => own.name === name && own.status !== 'skipped');
  return step ?? (row && !hasResult(row) ? row : undefined);
}

function checkFailures(report: RunReport, outputs: TaskOutput[]): void {
  const errors = outputs.flatMap(({ error }) => error ?? []);
  const isTotal = errors.length === outputs.length && !errors.some(({ code }) => OF_ANSWERS.has(code));
  const fatal = errors.find(({ code, status }) => isTotal || ALWAYS_FATAL.has(code) || status === 401);
  if (fatal) throw unfinished(report, fatal);
}
