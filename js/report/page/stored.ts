// Turns a stored run into what a page holds.
import type { StoredCall } from '../../generated/addon';
import type { StoredResult, StoredRun, StoredTask, StoredUnit, Usage } from '../../generated/wire';
import { addUsage, NO_USAGE } from '../../shared/usage';
import { faultsOf, usageOf, workingsOf, type SparseResult } from '../work-result';
import type { Row, Summary } from './data';
import { readInputs } from './fields';

/** A stored unit, with its accounts put together. */
interface Unit extends Pick<StoredUnit, 'item' | 'text'> {
  result: StoredResult & SparseResult;
  task: StoredTask;
}

export function storedPage(call: StoredCall): [Summary, Row[]] {
  const { runId, status, usd, updatedMs }: StoredRun = JSON.parse(call.run);
  const tasks: StoredTask[] = JSON.parse(call.tasks);
  const unsentTexts = new Map<string, string | undefined>();
  const units = call.units.map((json): Unit => {
    const { item, text, accounts, sharedTexts }: StoredUnit = JSON.parse(json);
    for (const [id, shared] of Object.entries(sharedTexts)) unsentTexts.set(id, shared);
    const parts: SparseResult[] = accounts.map((account) => JSON.parse(account));
    const result: Unit['result'] = Object.assign({}, ...parts, { status: parts.at(-1)!.status });
    return { item, text, result, task: tasks[result.task]! };
  });
  const { outermost, stepsOf } = nest(units);
  const chunks: [visit: string, string[]][] = Object.entries(JSON.parse(call.inputs));
  const inputs = new Map(chunks.map(([visit, ofVisit]) => [Number(visit), readInputs(ofVisit)]));

  const treeOf = (unit: Unit, parent?: Unit): Row => {
    const row = rowOf(unit, parent);
    if (unit.item !== null) row.input ??= inputs.get(unit.result.visit)?.get(unit.item);
    if (row.sharedPrompt) {
      row.sharedPrompt.text = unsentTexts.get(row.sharedPrompt.id);
      unsentTexts.delete(row.sharedPrompt.id);
    }
    row.steps = stepsOf.get(unit)?.map((step) => treeOf(step, unit));
    if (row.steps) row.usage = totalUsage([row, ...row.steps]);
    return row;
  };
  const rows = outermost.map((unit) => treeOf(unit));
  let cascades: Summary['cascades'];
  const saved = { caching: 0, tier: 0 };
  for (const { result } of units) {
    if (result.cascades) cascades = { ...cascades, ...(result.cascades as Summary['cascades']) };
    saved.caching += result.saved?.caching ?? 0;
    saved.tier += result.saved?.tier ?? 0;
  }
  return [
    { runId, status, usage: totalUsage(rows), totalUsd: usd ?? undefined, saved, cascades, updatedMs },
    rows,
  ];
}

/** Finds each step's row. The steps of a row that has not ended stand alone, gathered by task. */
function nest(units: Unit[]): { outermost: Unit[]; stepsOf: Map<Unit, Unit[]> } {
  const byId = new Map(
    units.map((unit) => [`${unit.result.visit} ${unit.task.loops ? unit.item : null}`, unit]),
  );
  const stepsOf = new Map<Unit, Unit[]>();
  const outermost: Unit[] = [];
  const alone: Unit[] = [];
  for (const unit of units) {
    const { within } = unit.result;
    const parent = within && byId.get(`${within[0]} ${within[1]}`);
    if (!parent) (within ? alone : outermost).push(unit);
    else if (stepsOf.has(parent)) stepsOf.get(parent)!.push(unit);
    else stepsOf.set(parent, [unit]);
  }
  return { outermost: outermost.concat(alone.toSorted((a, b) => a.result.task - b.result.task)), stepsOf };
}

function totalUsage(rows: Row[]): Usage {
  return rows.reduce((total, { usage }) => addUsage(total, usage), NO_USAGE);
}

function rowOf({ item, text, result, task: { name, agent, loops } }: Unit, parent: Unit | undefined): Row {
  const { batch, error } = result;
  const group = batch?.isPartial ? null : (batch?.group ?? null);
  return {
    // Within its row, a step needs neither the row's name nor its index.
    name: parent ? name.slice(parent.task.name.length + 1) : name,
    index: parent && !loops ? undefined : (item ?? undefined),
    isLoop: loops && item === null,
    input: group === null ? undefined : { group },
    isPart: (batch && group === null) || (result.within && !parent) ? true : undefined,
    status: result.status ?? 'completed',
    answer: text,
    prompt: result.prompt ?? undefined,
    sharedPrompt: result.sharedPrompt ?? undefined,
    agent: result.handedTo ?? agent ?? undefined,
    error: error
      ? { code: error.code, message: error.message, status: error.status ?? undefined }
      : undefined,
    answeredBy: result.answeredBy ?? undefined,
    ...workingsOf(result),
    sources: result.sources ?? undefined,
    attempts: result.attempts ?? 0,
    faults: faultsOf(result),
    cached: result.cached ?? false,
    resumed: result.resumed ?? false,
    usage: usageOf(result),
    startMs: result.startUs / 1000,
    durationMs: result.durationUs / 1000,
  };
}
