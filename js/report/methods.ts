// A report's methods. They are not enumerable, so it still compares, logs and clones as plain data.
import type { PageExtras } from './inputs';
import { pageWriter } from './page/load';
import { cascadesOf, hasResult, noResult, usdByTask, type RunReport, type TaskOutput } from './report';

export type ReportData = Omit<RunReport, 'toHTML' | 'resultOf' | 'usdByTask'>;

const keptByReport = new WeakMap<RunReport['tasks'], [TaskOutput[], PageExtras]>();

/** `visits` has each loop's own entry, where the report lists its items. `nameOf` says which task is meant. */
export function withMethods(
  data: ReportData,
  runId: string | undefined,
  visits: TaskOutput[],
  nameOf: (task: unknown) => string,
  extras: PageExtras,
): RunReport {
  const report = data as RunReport;
  report.usdByTask = usdByTask(visits);
  const cascades = cascadesOf(visits);
  if (cascades.length > 0) report.cascades = Object.fromEntries(cascades);
  const resultOf = (task: unknown): TaskOutput => latestResult(visits, nameOf(task));
  if (runId !== undefined) keptByReport.set(report.tasks, [visits, extras]);
  Object.defineProperty(report, 'resultOf', { value: resultOf });
  return Object.defineProperty(report, 'toHTML', {
    value: () => pageWriter().reportPage(report, runId, extras),
  });
}

/** Of a run with a `runId`, for a worker to send on. */
export function visitsOf({ tasks }: RunReport): TaskOutput[] {
  return keptByReport.get(tasks)?.[0] ?? [];
}

/** Likewise. */
export function extrasOf({ tasks }: RunReport): PageExtras | undefined {
  return keptByReport.get(tasks)?.[1];
}

/** As in a handler's `results`, a failed visit hides an earlier result, and a skipped one does not. */
function latestResult(visits: TaskOutput[], name: string): TaskOutput {
  const own = visits.filter((visit) => visit.name === name);
  const last = own.findLast((visit) => hasResult(visit) || visit.status === 'failed') ?? own.at(-1);
  if (last && hasResult(last)) return last;
  throw noResult(name, last);
}
