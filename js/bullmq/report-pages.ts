// A call's report on the server: a short summary, and its entries in pages.
import { NO_USAGE, withBill } from '../shared/usage';
import { optionError, PraisonError } from '../shared/errors';
import { setOwn, type Variables } from '../shared/json';
import { giveItems } from '../report/entries';
import { inputsOfChunks, type Inputs } from '../report/inputs';
import type { Savings } from '../generated/wire';
import { extrasOf, visitsOf, withMethods, type ReportData } from '../report/methods';
import { nameOf, type RunReport, type TaskOutput } from '../report/report';
import { PromptReader, PromptWriter } from '../report/shared-prompt';
import { readBlob, type Blobs, type Reference } from './blobs';
import {
  receiveEntry,
  receiveError,
  sendEntry,
  sendError,
  type SentEntry,
  type SentError,
} from './entry-codec';
import type { RunStore } from './run-store';
import { variableOf } from './team-variables';

const PAGE_BYTES = 1 << 20;

type Summary =
  | { error: SentError }
  | (Pick<RunReport, 'status' | 'usage' | 'usd' | 'totalUsd' | 'approvals'> & {
      pages: Reference[];
      /** Release 0.1.0 did not store this. */
      visits?: Reference;
      /** For the run's page: the items of each visit, and what was saved. */
      inputs?: Reference[][];
      saved?: Savings;
      variables: [name: string, value: Reference][];
    });

/** Where a visit's entry is in `tasks`. For a loop: its own entry, and where its items are. */
type Visit = number | [loop: SentEntry, first: number, count: number];

function placesOf(report: RunReport): Visit[] {
  let next = 0;
  return visitsOf(report).map((visit) => {
    const [first, { items }] = [next, visit];
    next += items?.length ?? 0;
    if (report.tasks[next] === visit) return next++;
    return [sendEntry(visit, undefined, []), first, next - first];
  });
}

function visitAt(tasks: TaskOutput[], place: Visit): TaskOutput {
  if (typeof place === 'number') return tasks[place]!;
  const [loop, first, count] = place;
  const entry = receiveEntry(loop);
  giveItems(entry, tasks.slice(first, first + count));
  return entry;
}

/** With no team at hand, a task is known only by its name. */
function ownName(task: unknown): string {
  const name = nameOf(task);
  if (name) return name;
  throw optionError('resultOf(): that task has no name. Give it one, or pass team to submit().');
}

/** An entry, and whether its text is one of the report's outputs. */
type Line = [entry: SentEntry, isOutput: 0 | 1];

export function summaryOfError(error: PraisonError): string {
  return JSON.stringify({ error: sendError(error) } satisfies Summary);
}

export function summaryOfUnstarted(): string {
  return JSON.stringify({
    status: 'cancelled',
    usage: NO_USAGE,
    usd: 0,
    totalUsd: null,
    pages: [],
    variables: [],
  } satisfies Summary);
}

/** Stores the pages, and resolves to the summary. */
export async function storeReport(
  report: RunReport,
  variables: [string, Reference][],
  blobs: Blobs,
): Promise<string> {
  const { status, usage, usd, totalUsd, approvals, tasks, outputs } = report;
  const pages: Reference[] = [];
  const prompts = new PromptWriter();
  let [page, nextOutput] = ['', 0];
  for (const [at, entry] of tasks.entries()) {
    const isOutput = outputs[nextOutput] === entry.raw;
    if (isOutput) nextOutput++;
    page += (page ? ',' : '[') + JSON.stringify([sendEntry(entry, prompts), isOutput ? 1 : 0] satisfies Line);
    if (page.length < PAGE_BYTES && at < tasks.length - 1) continue;
    pages.push(blobs.add(`${page}]`));
    page = '';
    await blobs.send();
  }
  const extras = extrasOf(report);
  const inputs: Reference[][] = [];
  for (const visit of visitsOf(report)) {
    const references: Reference[] = [];
    for (const chunk of extras?.inputs?.get(visit)?.() ?? []) {
      references.push(blobs.add(chunk));
      await blobs.send();
    }
    inputs.push(references);
  }
  const visits = blobs.add(JSON.stringify(placesOf(report)));
  await blobs.send();
  return JSON.stringify({
    status,
    usage,
    usd,
    totalUsd,
    approvals,
    pages,
    visits,
    inputs,
    saved: extras?.saved,
    variables,
  } satisfies Summary);
}

export function openRequests(summary: string | null | undefined): string[] {
  const read: Summary | undefined = summary ? JSON.parse(summary) : undefined;
  return read && 'pages' in read ? (read.approvals ?? []).map(({ id }) => id) : [];
}

/** `values` are those that the run began with. `onPage` is told of each step forward. */
export async function loadReport(
  store: RunStore,
  json: string,
  values: Variables,
  onPage: () => void,
  nameOfTask: (task: unknown) => string = ownName,
): Promise<RunReport> {
  const summary: Summary = JSON.parse(json);
  if ('error' in summary) throw receiveError(summary.error);
  const { status, pages, visits, variables, inputs = [], saved, ...rest } = summary;
  const load = async (reference: Reference): Promise<string> => {
    const text = await readBlob(store, reference);
    onPage();
    if (text !== undefined) return text;
    const message = `The report of run "${store.runId}" expired, or the run was submitted again, while it was being read.`;
    throw new PraisonError('RUN_NOT_FOUND', message);
  };
  const report: ReportData = { status, outputs: [], tasks: [], variables: values, ...rest };
  report.usage = withBill(report.usage);
  report.usd ??= report.usage.usd;
  report.totalUsd ??= null;
  const prompts = new PromptReader();
  for (const page of pages) {
    for (const [sent, isOutput] of JSON.parse(await load(page)) as Line[]) {
      const entry = receiveEntry(sent, prompts);
      report.tasks.push(entry);
      if (isOutput) report.outputs.push(entry.raw);
    }
  }
  for (const [name, value] of variables) {
    if (value === '') delete values[name];
    else setOwn(values, name, variableOf(await load(value)));
  }
  const own = visits
    ? (JSON.parse(await load(visits)) as Visit[]).map((place) => visitAt(report.tasks, place))
    : report.tasks.filter(({ index }) => index === undefined);
  const inputsByLoop = new Map<TaskOutput, Inputs>();
  for (const [at, references] of inputs.entries())
    inputsByLoop.set(own[at]!, inputsOfChunks(await Promise.all(references.map(load))));
  return withMethods(report, store.runId, own, nameOfTask, { saved, inputs: inputsByLoop });
}
