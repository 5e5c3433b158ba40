// The less obvious ways in which a label could reach a prompt.

import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { evaluate } from 'praisonai';
import { ticketFixture } from './tickets.mjs';

const ROWS = [0, 1].map((at) => ({ text: `t${at}`, label: 'SECRET' }));
const SORT = { name: 'sort', description: 'Sort {{item}}' };
const LABEL = { task: 'sort', expected: '{{label}}' };

async function leakFixture(t) {
  const base = await ticketFixture(t, { rows: ROWS, script: 'x' });
  const sent = () => JSON.stringify(base.server.requests.map(({ body }) => body));
  return { ...base, sent };
}

/** As a database's model does, it keeps its fields in another object. */
class Stored {
  constructor(values) {
    this.values = values;
  }
  get label() {
    return this.values.label;
  }
  toJSON() {
    return this.values;
  }
}

class Private {
  #values;
  constructor(values) {
    this.#values = values;
  }
  get label() {
    return this.#values.label;
  }
  get text() {
    return this.#values.text;
  }
}

test('a label is taken out of an array, an instance of a class, and a column of two spellings', async (t) => {
  const { team, server, folder, sent } = await leakFixture(t);
  const nested = { text: 't0', answers: [{ label: 'SECRET' }, { label: 'kept' }] };
  const inputFile = join(folder, 'rows.jsonl');
  writeFileSync(inputFile, JSON.stringify(nested));
  const cases = [
    [{ inputFile, loopOver: undefined }, undefined, '{{answers.0.label}}'],
    [{}, [nested], '{{answers.0.label}}'],
    [{}, new Map([['t0', 'SECRET']]), '{{item.1}}'],
    [{}, [new Stored(ROWS[0])], '{{label}}'],
    [{ description: '{{item.text}}' }, [new Private(ROWS[0])], '{{label}}'],
    [{}, [{ ...ROWS[0], Label: 'SECRET' }], '{{label}}'],
  ];
  for (const [own, rows, expected] of cases) {
    const tasks = [{ ...SORT, loopOver: 'rows', ...own }];
    const { variants } = await evaluate(team(tasks), { ...LABEL, expected, input: { rows } });
    assert.deepEqual(variants.current.confusion, { output: { SECRET: { x: 1 } } });
    assert.match(server.prompts().at(-1), /t0/);
  }
  assert.match(server.prompts()[0], /"answers":\[\{\},\{"label":"kept"\}\]/);
  assert.doesNotMatch(sent(), /SECRET/);
});

test('a slot, a result or an attachment that holds the labelled rows is refused', async (t) => {
  const { team, server, folder, inputFile } = await leakFixture(t);
  const listed = (description) => ({ ...SORT, description, loopOver: 'rows' });
  const load = { name: 'load', handler: () => ({ rows: ROWS }) };
  const loaded = { ...SORT, loopOver: 'load.rows' };
  const outputFile = join(folder, 'clean.csv');
  const clean = { name: 'clean', description: 'Clean {{text}}', inputFile, outputFile };
  const refused = [
    [listed('{{item.text}} of {rows}')],
    [listed('{{item.text}} like {{rows.0}}')],
    [load, 'Write a guide.', loaded],
    [load, { ...loaded, description: '{{item}} {{load.output}}' }],
    [load, { ...loaded, description: '{{item}} {{previous}}' }],
    [{ ...SORT, inputFile, attachments: [inputFile] }],
    [{ ...SORT, inputFile, attachments: ['{{file}}'] }],
    [clean, { ...SORT, inputFile, attachments: [outputFile] }],
    [clean, { ...SORT, inputFile: outputFile, attachments: [inputFile] }],
  ];
  const input = { rows: ROWS, file: inputFile };
  for (const [at, tasks] of refused.entries())
    await assert.rejects(
      evaluate(team(tasks), { ...LABEL, input }),
      /would show it the labels/,
      `case ${at}`,
    );
  assert.equal(server.requests.length, 0);
});

test('what only comes near the labels is allowed, and shows none', async (t) => {
  const { team, inputFile, sent } = await leakFixture(t);
  const load = { name: 'load', handler: () => ({ rows: ROWS }) };
  const loaded = { ...SORT, loopOver: 'load.rows' };
  const allowed = [
    [{ ...SORT, description: '{{item.text}} of {{rows.length}}', loopOver: 'rows' }],
    [load, loaded],
    [load, { ...loaded, retainFullContext: true }],
    [load, { name: 'each', loopOver: 'load.rows', team: team([SORT], { store: undefined }) }],
    [load, { ...loaded, name: 'clean' }, { ...loaded, dependsOn: ['load', 'clean'] }],
    [
      { ...SORT, inputFile },
      { name: 'later', description: 'Sum up.', attachments: [inputFile] },
    ],
  ];
  for (const [at, tasks] of allowed.entries()) {
    const { variants } = await evaluate(team(tasks), { ...LABEL, input: { rows: ROWS } });
    assert.deepEqual([variants.current.rows, variants.current.failed], [2, 0], `case ${at}`);
    assert.doesNotMatch(sent(), /SECRET/, `case ${at}`);
  }
});

test("a real run's stored result, which saw the labels, is not reused, and the other way round", async (t) => {
  const { team, inputFile, server, sent } = await leakFixture(t);
  for (const source of [{ inputFile }, { loopOver: 'rows' }]) {
    const copy = { name: 'copy', ...source, handler: ({ item }) => JSON.stringify(item) };
    const own = () =>
      team([copy, { ...SORT, description: 'Sort', ...source }], { variables: { rows: ROWS } });
    const runId = Object.keys(source)[0];
    await own().run(undefined, { runId });
    server.requests.length = 0;
    await evaluate(own(), { ...LABEL, runId });
    assert.equal(server.requests.length, 2);
    assert.doesNotMatch(sent(), /SECRET/);
    assert.match((await own().run(undefined, { runId })).tasks[0].raw, /SECRET/);
    assert.equal(server.requests.length, 2);
  }
});

test('a score that reads a column which the model is shown needs hide', async (t) => {
  const { team, inputFile, server } = await leakFixture(t);
  const options = { task: 'sort', score: ({ item, output }) => item.label === output.raw };
  await assert.rejects(evaluate(team([{ ...SORT, inputFile }]), options), /score reads "label".*hide/);
  assert.equal(server.requests.length, 0);
  await evaluate(team([{ ...SORT, inputFile }]), { ...options, hide: [] });
  await evaluate(team([{ ...SORT, inputFile, description: '{{text}}' }]), options);
  assert.equal(server.requests.length, 4);
});
