import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { types } from 'node:util';
import { Agent, Team } from 'praisonai';
import { answer, captureWarnings, failure, modelServer, tempFolder } from '../support/index.mjs';

const STORE = '.praisonai-out.csv.db';
const rows = (...ids) => `id\n${ids.join('\n')}\n`;

/** A loop over `in.csv`, whose model refuses the prompts in `refused`. */
async function job(t, reply = (prompt) => `did ${prompt.split('\n')[0]}`) {
  const folder = tempFolder(t, { 'in.csv': rows('a', 'b', 'c') });
  const at = (name) => join(folder, name);
  const refused = new Set(['row b']);
  const server = await modelServer(t, (prompt, ...rest) =>
    refused.has(prompt.split('\n')[0]) ? failure(400) : reply(prompt, ...rest),
  );
  const loop = { description: 'row {{id}}', inputFile: at('in.csv'), outputFile: at('out.csv') };
  const team = (options = {}, task = {}) =>
    new Team({
      agents: [new Agent({ instructions: 'Work', baseUrl: server.baseUrl })],
      tasks: [{ ...loop, ...task }],
      concurrency: 1,
      verbose: false,
      ...options,
    });
  return {
    at,
    loop,
    refused,
    team,
    warnings: captureWarnings(t),
    files: () => readdirSync(folder).toSorted(),
    /** The first line of each prompt since the last look. */
    asked: () => server.requests.splice(0).map(({ body }) => body.messages.at(-1).content.split('\n')[0]),
  };
}

test('after failed rows only those are asked again, and then the store goes', async (t) => {
  const { at, team, refused, asked, files, warnings } = await job(t);
  assert.equal((await team().run()).status, 'failed');
  assert.deepEqual(files(), [STORE, 'in.csv', 'out.csv']);
  if (process.platform !== 'win32') assert.equal(statSync(at(STORE)).mode & 0o077, 0);
  assert.deepEqual((await team().run(undefined, { dryRun: true })).tasks[0].errors, []);
  asked();
  refused.clear();
  warnings.length = 0;

  const report = await team().run();
  assert.equal(report.status, 'completed');
  assert.deepEqual(asked(), ['row b']);
  assert.deepEqual(
    report.tasks.map(({ resumed }) => resumed),
    [true, false, true],
  );
  assert.equal(warnings.length, 1);
  assert.match(warnings[0], /Going on from an unfinished run/);
  assert.match(readFileSync(at('out.csv'), 'utf8'), /did row a[^]*did row b[^]*did row c/);
  assert.deepEqual(files(), ['in.csv', 'out.csv']);

  await assert.rejects(team().start(), /It exists, and this run did not write it/);
  assert.deepEqual(files(), ['in.csv', 'out.csv']);
  await team({}, { overwrite: true }).start();
  assert.deepEqual(asked(), ['row a', 'row b', 'row c']);
});

test('a budget stop and a cancel go on where they were', async (t) => {
  const controller = new AbortController();
  const { team, refused, asked, files } = await job(t, (prompt) => {
    if (prompt.startsWith('row c')) controller.abort();
    return 'done';
  });
  refused.clear();
  assert.equal((await team({ budget: { requests: 1 } }).run()).status, 'budget_exceeded');
  assert.equal((await team().run(undefined, { signal: controller.signal })).status, 'cancelled');
  assert.equal((await team().run()).status, 'completed');
  assert.deepEqual(asked(), ['row a', 'row b', 'row c', 'row c']);
  assert.deepEqual(files(), ['in.csv', 'out.csv']);
});

test('an edited row or prompt is asked again', async (t) => {
  const { at, team, asked } = await job(t);
  await team().run();
  asked();
  writeFileSync(at('in.csv'), rows('c', 'b', 'd'));
  await team().run();
  assert.deepEqual(asked(), ['row b', 'row d']);
  await team({}, { description: 'line {{id}}' }).start();
  assert.deepEqual(asked(), ['line c', 'line b', 'line d']);
});

test("a loop over another file is refused the unfinished run's output", async (t) => {
  const { at, team, files } = await job(t);
  await team().run();
  writeFileSync(at('other.csv'), rows('x'));
  await assert.rejects(team({}, { inputFile: at('other.csv') }).start(), /this run did not write it/);
  assert.ok(files().includes(STORE));
});

test('earlier answers are kept, while handlers and hooks run again with their own variables', async (t) => {
  const { team, loop, refused, asked } = await job(t, (_prompt, _request, index) => `answer ${index}`);
  const seen = [];
  const live = new (class Connection {
    self = this;
  })();
  const handler = (context) => {
    assert.ok(context.item === live && context.variables.live === live && !types.isProxy(context.variables));
    assert.equal(context.idempotencyKey, undefined);
    seen.push('handler');
    return { output: 'ok', variables: { closure: () => 1 } };
  };
  const options = {
    variables: { live, list: [live] },
    tasks: [
      { name: 'open', loopOver: 'list', handler },
      { name: 'rules', description: 'rules' },
      { ...loop, name: 'rows', description: 'row {{id}}\n{{rules.output}}' },
    ],
    onTaskStart: ({ name }) => void seen.push(`start ${name}`),
    onTaskComplete: ({ name }) => void seen.push(`end ${name}`),
  };
  await team(options).run();
  assert.deepEqual(asked(), ['rules', 'row a', 'row b', 'row c']);
  refused.clear();
  seen.length = 0;
  assert.equal((await team(options).run()).status, 'completed');
  assert.deepEqual(asked(), ['row b']);
  const row = ['start rows', 'end rows'];
  assert.deepEqual(seen, [
    'start open',
    'handler',
    'end open',
    'start rules',
    'end rules',
    ...row,
    ...row,
    ...row,
  ]);
});

test("a row's team keeps its answers and runs its handlers again", async (t) => {
  const { team, loop, refused, asked, files } = await job(t);
  const [agent] = team().agents;
  let handled = 0;
  const steps = [
    { name: 'count', handler: () => (handled++, 'counted') },
    { name: 'first', description: 'first {{id}}' },
    { name: 'second', description: 'row {{id}}' },
  ];
  const { inputFile, outputFile } = loop;
  const options = { tasks: [{ inputFile, outputFile, team: new Team({ agents: [agent], tasks: steps }) }] };
  await team(options).run();
  asked();
  refused.clear();
  await team(options).start();
  assert.deepEqual([asked(), handled, files()], [['row b'], 6, ['in.csv', 'out.csv']]);
});

test('a tool that has run does not run again', async (t) => {
  let [isDown, calls] = [true, 0];
  const call = { id: 'c1', index: 0, type: 'function', function: { name: 'pay', arguments: '{}' } };
  const { team, refused } = await job(t, (prompt) => {
    if (prompt !== 'paid') return answer('', { finishReason: 'tool_calls', message: { tool_calls: [call] } });
    return isDown ? failure(400) : 'done';
  });
  refused.clear();
  const tools = [{ name: 'pay', description: 'Pays', execute: () => (calls++, 'paid') }];
  assert.equal((await team({}, { tools }).run()).status, 'failed');
  isDown = false;
  await team({}, { tools }).start();
  assert.equal(calls, 3);
});

test('a path that a handler fills in is resumed too', async (t) => {
  const { at, team, loop, refused, asked, files } = await job(t);
  const name = { handler: () => ({ output: 'ok', variables: { day: 'monday' } }) };
  const options = { tasks: [name, { ...loop, outputFile: at('{{day}}/out.csv') }] };
  await team(options).run();
  asked();
  refused.clear();
  await team(options).start();
  assert.deepEqual([asked(), files()], [['row b'], ['in.csv', 'monday']]);
});

test('a glob does not match the store', async (t) => {
  const { at, team, refused, asked } = await job(t);
  const task = { inputFile: undefined, inputFiles: [at('*'), at('.*')], description: 'row {{name}}' };
  refused.add('row in.csv');
  await team({}, task).run();
  refused.clear();
  await team({}, task).start();
  assert.deepEqual(asked(), ['row in.csv', 'row in.csv']);
});

test('of two runs at once, one is refused the file', async (t) => {
  const { team, refused, files } = await job(t);
  refused.clear();
  const reports = await Promise.all([team().run(), team().run()]);
  assert.deepEqual(reports.map(({ status }) => status).toSorted(), ['completed', 'failed']);
  assert.ok(files().includes('out.csv'));
});

test('a run that fails before any answer leaves nothing, and a damaged store is passed over', async (t) => {
  const { at, team, refused, files, warnings } = await job(t);
  const missing = { inputFile: at('none.csv'), outputFile: at('new/folder/out.csv') };
  await assert.rejects(team({}, missing).start(), /none\.csv/);
  await assert.rejects(team({}, { outputFile: at('in.csv/out.csv') }).start(), /cannot be written/);
  assert.deepEqual(files(), ['in.csv']);

  writeFileSync(at(STORE), 'not a database, but long enough to be taken for one');
  refused.clear();
  await team().start();
  assert.ok(existsSync(at('out.csv')));
  assert.match(warnings.at(-1), /answers are not kept/);
});

test("a loop over another list keeps the unfinished run's results", async (t) => {
  const { at, team } = await job(t);
  const ofList = () => team({}, { inputFile: undefined, loopOver: 'ids', description: 'row {{item}}' });
  await ofList().run({ ids: ['a', 'b'] });
  await ofList().start({ ids: ['x'] });
  assert.match(readFileSync(at('out.earlier.csv'), 'utf8'), /did row a/);
  assert.match(readFileSync(at('out.csv'), 'utf8'), /did row x/);
});

test('a job that overwrites gets new answers each time, though a row always fails', async (t) => {
  const { team, asked } = await job(t);
  await team({}, { overwrite: true }).run();
  asked();
  await team({}, { overwrite: true }).run();
  assert.deepEqual(asked(), ['row a', 'row b', 'row c']);
});

test("a job whose path a handler fills in keeps its answers when another's completes", async (t) => {
  const { at, team, loop, refused, asked } = await job(t);
  writeFileSync(at('other.csv'), rows('x'));
  const named = (name, inputFile) => {
    const naming = { handler: () => ({ output: 'ok', variables: { name } }) };
    return team({ tasks: [naming, { ...loop, inputFile, outputFile: at('{{name}}.csv') }] });
  };
  await named('first', at('in.csv')).run();
  await named('second', at('other.csv')).start();
  asked();
  refused.clear();
  await named('first', at('in.csv')).start();
  assert.deepEqual(asked(), ['row b']);
});
