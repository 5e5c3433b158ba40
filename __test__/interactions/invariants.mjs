// What must hold for every team under every condition.

import assert from 'node:assert/strict';
import { has, idOf, isLoop } from './features.mjs';

const succeeded = ({ status }) => status === 'completed' || status === 'degraded';
const degradedIn = ({ report }) => report.tasks.filter(({ status }) => status === 'degraded').length;
const workOf = ({ name, index }, plan) => `${name} on ${plan.rows[index] ?? 'all'}`;

function results({ report: { status, outputs, variables, tasks }, folder }) {
  // A loop that keeps no results gives its file's path.
  const text = (raw) => raw.replace(folder, '');
  const entries = tasks.map(({ name, index, status, raw, parsed, counts, error, sources }) => [
    name,
    index,
    status,
    text(raw),
    parsed,
    counts,
    error?.code,
    sources,
  ]);
  return { status, outputs: outputs.map(text), variables, entries };
}

function tally(effects) {
  const counts = new Map();
  for (const { id } of effects) counts.set(id, (counts.get(id) ?? 0) + 1);
  return counts;
}

/** Whether the engine may not have seen the effect's result: nothing that needs it had begun. */
function inFlight(effect, call, plan) {
  const later = call.effects.filter(({ work, began }) => work === effect.work && began > effect.ended);
  // Equal rows cannot be told apart, and one turn's tools do not wait for each other.
  const hasTwin = plan.rows.filter((row) => effect.work.endsWith(` ${row}`)).length > 1;
  return hasTwin || later.every(({ kind }) => kind === 'tool' && effect.kind === 'tool');
}

/** Whether a later call may do this again. */
function mayRepeat(effect, call, plan) {
  const { report, controller, refused } = call;
  const task = plan.tasks.find(({ name }) => effect.work.startsWith(`${name} `));
  if (effect.outcome === 'failed') return true;
  if (controller.signal.aborted) return effect.outcome === 'rejected' || inFlight(effect, call, plan);
  // After a failure, a handler finds other variables, or is in another round, than once that is repaired.
  if (refused > 0 && effect.kind === 'handler')
    return task.decides || task.edges?.rerun || has(task, 'variable that counts', 'reads a variable');
  // Work that ran out of attempts starts afresh.
  const gaveUp = report.tasks.some((entry) =>
    entry.counts
      ? entry.name === task.name && entry.counts.failed > 0
      : entry.status === 'failed' && workOf(entry, plan) === effect.work,
  );
  return effect.outcome === 'rejected' && gaveUp;
}

/** The `id`, `status` and `output` of each row of an output file. The tests' values hold no line break. */
function rowsOf(name, text) {
  const lines = text.trim().split(/\r?\n/).filter(Boolean);
  if (name.endsWith('.jsonl')) return lines.map((line) => JSON.parse(line));
  const cells = (line) =>
    [...`${line},`.matchAll(/(?:"((?:[^"]|"")*)"|([^,]*)),/g)].map(
      ([, quoted, bare]) => quoted?.replaceAll('""', '"') ?? bare,
    );
  const [header, ...rows] = lines.map(cells);
  return rows.map((row) => Object.fromEntries(header.map((column, index) => [column, row[index]])));
}

/** A loop over an output file has its own `output` in `output_2`, and so on. */
const column = (row = {}, name) => Object.entries(row).findLast(([key]) => key.startsWith(name))?.[1];

/** Each is given the `plan`, the `plain` run's only call, and the `calls` of the run under the condition. */
export const INVARIANTS = {
  'the plain run fails only where the plan says so'({ plan, plain }) {
    const failures = plain.report.tasks.filter(
      (entry) => !succeeded(entry) && plan.rows[entry.index] !== 'r1',
    );
    assert.deepEqual(
      failures.map(({ name, error }) => `${name}: ${error?.message}`),
      [],
    );
  },

  'the results are those of a plain run'({ plain, calls }) {
    for (const call of calls.filter(({ finished }) => finished))
      assert.deepEqual(results(call), results(plain));
  },

  'the files are those of a plain run'({ plain, calls }) {
    const kept = Object.entries(calls.at(-1).files).filter(([name]) => !name.includes('.earlier'));
    assert.deepEqual(Object.fromEntries(kept), plain.files);
  },

  'no paid call, tool or handler is repeated'({ plan, plain, calls }) {
    const needed = tally(plain.effects);
    const done = tally(
      calls.flatMap((call) => call.effects.filter((effect) => !mayRepeat(effect, call, plan))),
    );
    // After a failure, later tasks are given other input, and so do what the plain run never did.
    const disturbed = calls.some(({ refused }) => refused > 0);
    const repeated = [...done].filter(
      ([id, count]) => count > (needed.get(id) ?? (disturbed ? Infinity : 0)),
    );
    assert.deepEqual(repeated, []);
  },

  'nothing that a plain run does is left out'({ plain, calls }) {
    const done = tally(calls.flatMap(({ effects }) => effects));
    assert.deepEqual(
      plain.effects.map(({ id }) => id).filter((id) => !done.has(id)),
      [],
    );
  },

  'what a call reported as done is not done again'({ plan, calls }) {
    const label = (entry) => `${workOf(entry, plan)}: ${entry.raw}`;
    const count = (entries, wanted) => entries.filter((entry) => label(entry) === wanted).length;
    calls.slice(1).forEach(({ report }, number) => {
      if (calls[number].refused > 0) return;
      const before = calls[number].report.tasks.filter(succeeded);
      const after = report.tasks.filter((entry) => succeeded(entry) && !entry.counts);
      const resumed = after.filter((entry) => entry.resumed);
      const lost = before
        .map(label)
        .filter((one) => count(resumed, one) < Math.min(count(before, one), count(after, one)));
      assert.deepEqual(lost, [], `after call ${number}: ${lost}`);
    });
  },

  'a run that looks complete is complete'({ plan, plain, calls }) {
    const forgives = plan.tasks.some((task) => has(task, 'goes on after a failure'));
    for (const call of calls.filter(({ report }) => report.status === 'completed')) {
      // An outage can fail a tool that calls an agent. The entry then says so, and the next call mends it.
      const showsLoss = forgives || degradedIn(call) > degradedIn(plain);
      if (!(showsLoss && call.refused > 0)) assert.deepEqual(results(call), results(plain));
    }
  },

  'every request is counted, and fits the budget'({ calls }) {
    for (const { report, requests, options, controller } of calls) {
      if (!controller.signal.aborted) assert.equal(report.usage.requests, requests);
      assert.ok(requests <= (options?.budget?.requests ?? Infinity), `${requests} requests were made`);
    }
  },

  'every row is accounted for, in the report and in the file'({ plan, calls }) {
    for (const [number, { report, files }] of calls.entries()) {
      // The visits of a cycle share a name and a file. The plain run vouches for them.
      for (const { name } of plan.tasks.filter((task) => isLoop(task) && !task.edges?.rerun)) {
        const where = `${name} in call ${number}`;
        const entries = report.tasks.filter((entry) => entry.name === name);
        const items = entries.filter(({ index }) => index !== undefined);
        if (items.length === 0) continue;
        const indexes = items.map(({ index }) => index);
        assert.deepEqual(
          indexes,
          [...new Set(indexes)].toSorted((a, b) => a - b),
          `${where} lists rows ${indexes}`,
        );
        const brokeOff = entries.some((entry) => entry.index === undefined && !succeeded(entry));
        assert.ok(brokeOff || items.length === plan.rows.length, `${where} lists only rows ${indexes}`);

        const written = Object.keys(files).filter(
          (file) => file.startsWith(`${name}.`) && !file.includes('.earlier'),
        );
        const file = written.find((one) => one.includes('.partial')) ?? written[0];
        if (!file) continue;
        const rows = rowsOf(file, files[file]);
        // An iterable is not read past where its loop stopped.
        const isCut =
          report.status === 'cancelled' ||
          (brokeOff &&
            has(
              plan.tasks.find((task) => task.name === name),
              'loop over an iterable',
            ));
        const expected = isCut ? plan.rows.slice(0, rows.length) : plan.rows;
        assert.deepEqual(rows.map(idOf), expected, `${file} of call ${number} is:\n${files[file]}`);
        for (const { index, status, raw } of items.filter(succeeded)) {
          assert.deepEqual(
            [column(rows[index], 'status'), column(rows[index], 'output')],
            [status, raw],
            `row ${index} of ${where} is not in:\n${files[file]}`,
          );
        }
      }
    }
  },
};
