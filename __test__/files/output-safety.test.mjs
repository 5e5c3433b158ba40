import assert from 'node:assert/strict';
import {
  appendFileSync,
  cpSync,
  readdirSync,
  readFileSync,
  renameSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { scriptFolder } from '../support/child.mjs';
import { ask, explode, gate, step } from '../support/fixture.mjs';
import { failure, runNode, tempFolder } from '../support/index.mjs';
import { fileFixture } from '../support/output.mjs';

const IDS = Array.from({ length: 200 }, (_, id) => String(id));
const INPUT = { 'in.csv': `id,note\n${IDS.map((id) => `${id},late\n`).join('')}` };
const outputsIn = (folder) =>
  readdirSync(folder)
    .filter((name) => !/^(in\.csv|runs\.db|\.gitignore)/.test(name))
    .toSorted();
const done = (rows) => rows.filter(({ status }) => status === 'completed').map(({ id }) => id);

/** A model's loop, whose server gives `state.reply(id)` if that is anything. */
async function job(t) {
  const state = { reply: () => undefined };
  const base = await fileFixture(t, INPUT, (id) => state.reply(id) ?? `On ${id}`);
  const run = (options, runOptions = { runId: 'r' }, teamOptions = {}) => {
    const files = { inputFile: base.at('in.csv'), outputFile: base.at('out.jsonl') };
    const task = ask('rows', { description: '{{id}}', ...files, maxRetries: 1, concurrency: 1, ...options });
    return base.team([task], teamOptions).run('', runOptions);
  };
  return { ...base, state, run, outputs: () => outputsIn(base.folder) };
}

const refuses =
  (...ids) =>
  (id) =>
    ids.includes(id) ? failure(400) : undefined;
const expired = () => failure(401, { code: 'invalid_api_key' });
const EARLY = ['3', '4', '5', '6', '7', '8'];

test('a resume with an expired key leaves the file, and writes every stored row beside it', async (t) => {
  const { state, run, read, rows, at, warnings, outputs, server } = await job(t);
  state.reply = refuses(...EARLY, '150');
  await run();
  const [before, callback] = [read('out.jsonl'), t.mock.fn()];
  state.reply = expired;
  const { status, tasks } = await run({ callback });
  assert.deepEqual([status, read('out.jsonl'), callback.mock.callCount()], ['failed', before, 0]);
  assert.deepEqual(done(rows('out.partial.jsonl')), done(rows('out.jsonl')));
  assert.equal(rows('out.partial.jsonl')[150].status, 'skipped');
  assert.equal(server.prompts().filter((id) => id === '150').length, 1);
  for (const words of [tasks.at(-1).error.message, warnings.at(-1)])
    assert.ok(words.includes(`Its rows are in "${at('out.partial.jsonl')}"`), words);

  state.reply = () => undefined;
  await run();
  assert.deepEqual([done(rows('out.jsonl')), outputs()], [IDS, ['out.jsonl']]);
});

test('stored rows are written when the budget ends the loop before them', async (t) => {
  const { state, run, rows, at } = await job(t);
  state.reply = refuses(...EARLY);
  await run();
  state.reply = () => undefined;
  const report = await run({ outputFile: at('new.jsonl'), keepResults: false }, undefined, {
    budget: { requests: 1 },
  });
  assert.deepEqual([report.status, report.tasks[0].counts.completed], ['budget_exceeded', 195]);
  assert.deepEqual(
    done(rows('new.jsonl')),
    IDS.filter((id) => !EARLY.slice(1).includes(id)),
  );
});

test('a stored result that nobody has approved stays out of the file after a stop', async (t) => {
  const { state, run, rows, at } = await job(t);
  state.reply = refuses(...EARLY);
  const { approvals } = await run({ needsApproval: 'result' });
  state.reply = expired;
  await run(
    { needsApproval: 'result', outputFile: at('new.jsonl') },
    { runId: 'r', approvals: { [approvals.at(-1).id]: true } },
  );
  assert.deepEqual(done(rows('new.jsonl')), ['199']);
});

for (const [how, options] of Object.entries({
  'breaks off': {},
  'fails for every item': { handler: explode },
  'is stopped': { handler: () => ({ output: 'x', stopWorkflow: true }) },
})) {
  test(`with overwrite, a loop that ${how} replaces no file`, async (t) => {
    const { state, run, read, rows, outputs, warnings } = await job(t);
    await run({}, {});
    const before = read('out.jsonl');
    state.reply = expired;
    await run({ ...options, overwrite: true }, {});
    await run({ ...options, overwrite: true }, {});
    // A model's loop goes on with the unfinished run, and replaces that one's partial file.
    const [last, expected] = options.handler
      ? ['out.partial-2.jsonl', ['out.jsonl', 'out.partial-2.jsonl', 'out.partial.jsonl']]
      : ['out.partial.jsonl', ['.praisonai-out.jsonl.db', 'out.jsonl', 'out.partial.jsonl']];
    assert.deepEqual(outputs(), expected);
    assert.deepEqual([read('out.jsonl'), rows('out.partial.jsonl').length], [before, IDS.length]);
    assert.match(warnings.join(), new RegExp(`Its rows are in ".*${last}"`));
  });
}

test('under a budget, a file with results of another prompt is not replaced', async (t) => {
  const { run, rows } = await job(t);
  await run({}, undefined, { budget: { requests: 2 } });
  await run({ description: '#{{id}}' }, undefined, { budget: { requests: 3 } });
  assert.deepEqual([rows('out.jsonl')[0].output, rows('out.partial.jsonl')[0].output], ['On 0', 'On #0']);
});

test('under a budget, a CSV file grows in its place', async (t) => {
  const { run, read, at, outputs } = await job(t);
  for (const _ of [1, 2]) await run({ outputFile: at('out.csv') }, undefined, { budget: { requests: 2 } });
  assert.deepEqual([read('out.csv').match(/"completed"/g).length, outputs()], [4, ['out.csv']]);
});

const EDITS = {
  'in place, at the same size': (path) =>
    writeFileSync(path, readFileSync(path, 'utf8').replace('On 1', 'On X')),
  'by an editor that saves a new file': (path) => {
    writeFileSync(`${path}~`, 'mine');
    renameSync(`${path}~`, path);
  },
};

for (const [how, edit] of Object.entries(EDITS)) {
  for (const overwrite of [false, true]) {
    test(`a file edited ${how} is kept under another name, with overwrite: ${overwrite}`, async (t) => {
      const { run, read, at, warnings, outputs } = await job(t);
      await run({ overwrite, limit: 5 });
      const written = read('out.jsonl');
      for (const kept of ['out.edited.jsonl', 'out.edited-2.jsonl']) {
        edit(at('out.jsonl'));
        const edited = read('out.jsonl');
        assert.equal((await run({ overwrite, limit: 5 })).status, 'completed');
        assert.deepEqual([read('out.jsonl'), read(kept)], [written, edited]);
        assert.ok(warnings.at(-1).endsWith(`so it is kept as "${at(kept)}".`));
      }
      await run({ overwrite, limit: 5 });
      assert.equal(outputs().length, 3);
    });
  }
}

test('an edit that is made while the run resumes is kept too, and so is one to the partial file', async (t) => {
  const { state, run, read, at } = await job(t);
  state.reply = refuses(...EARLY);
  await run();
  state.reply = expired;
  await run();
  appendFileSync(at('out.partial.jsonl'), 'mine');
  state.reply = () => void writeFileSync(at('out.jsonl'), 'late');
  await run();
  assert.deepEqual([read('out.edited.jsonl'), read('out.partial.jsonl').slice(-4)], ['late', 'mine']);
});

test("a file of the same name in another folder is not the run's", async (t) => {
  const { run } = await job(t);
  await run({ limit: 1 });
  const outputFile = join(tempFolder(t, { 'out.jsonl': 'theirs' }), 'out.jsonl');
  assert.equal((await run({ outputFile })).tasks[0].error.code, 'WRITE_FAILED');
});

test('a copy of the project folder resumes, edited or not', async (t) => {
  const { run, folder, server, warnings } = await job(t);
  await run({ limit: 5 });
  for (const kept of [[], ['out.edited.jsonl']]) {
    const copy = tempFolder(t);
    cpSync(folder, copy, { recursive: true });
    const [inputFile, outputFile, store] = ['in.csv', 'out.jsonl', 'runs.db'].map((name) => join(copy, name));
    if (kept.length > 0) appendFileSync(outputFile, 'mine');
    const { status } = await run({ inputFile, outputFile, limit: 5 }, undefined, {
      store: `sqlite:${store}`,
    });
    assert.deepEqual([status, server.requests.length, warnings.length], ['completed', 5, kept.length]);
    assert.deepEqual(outputsIn(copy), [...kept, 'out.jsonl']);
  }
});

test(
  'a private file stays private, and so is the one beside it',
  { skip: process.platform === 'win32' },
  async (t) => {
    const { run, at } = await job(t);
    writeFileSync(at('out.jsonl'), 'secret', { mode: 0o600 });
    await run({ handler: explode, overwrite: true });
    await run({ limit: 1, overwrite: true }, {});
    for (const name of ['out.jsonl', 'out.partial.jsonl'])
      assert.equal(statSync(at(name)).mode & 0o777, 0o600);
  },
);

for (const [file, earlier] of [
  ['out.jsonl', {}],
  ['out.partial.jsonl', { 'out.jsonl': 'earlier' }],
]) {
  test(`a cancelled loop writes the rows behind one that hangs to ${file}`, async (t) => {
    const { team, at, rows, read, warnings, folder } = await fileFixture(t, { ...INPUT, ...earlier });
    const [controller, hang] = [new AbortController(), gate()];
    const handler = ({ index }) => {
      if (index === 150) controller.abort();
      return index === 2 || index >= 150 ? hang.opened : 'ok';
    };
    const files = { inputFile: at('in.csv'), header: true, outputFile: at('out.jsonl'), overwrite: true };
    const crew = team([step('rows', handler, { ...files, concurrency: 2 })]);
    assert.equal((await crew.run('', { runId: 'r', signal: controller.signal })).status, 'cancelled');
    assert.deepEqual(
      rows(file).map(({ status }) => status),
      IDS.slice(0, 150).map((id) => (id === '2' ? 'skipped' : 'completed')),
    );
    if (file !== 'out.jsonl')
      assert.deepEqual([read('out.jsonl'), warnings[0].includes(file)], ['earlier', true]);
    hang.open('ok');
    await crew.run('', { runId: 'r' });
    assert.deepEqual([done(rows('out.jsonl')), outputsIn(folder)], [IDS, ['out.jsonl']]);
  });
}

const KILLED = `
  import { existsSync, readFileSync } from 'node:fs';
  import { setTimeout } from 'node:timers/promises';
  import { Team } from 'praisonai';
  const [version, watched] = process.argv.slice(2);
  async function handler({ index }) {
    if (index < 5 || !watched) return version;
    while (!existsSync(watched) || readFileSync(watched, 'utf8').split('\\n').length <= 5) await setTimeout(5);
    process.kill(process.pid, 'SIGKILL');
  }
  const task = { inputFile: 'in.csv', header: true, outputFile: 'out.jsonl', version, handler };
  await new Team({ tasks: [task] }).start('', { runId: 'r' });`;

test('a killed loop replaces no file, and its own is known, edited or not', async (t) => {
  const cwd = scriptFolder(t, KILLED, INPUT);
  const run = (...args) => runNode(['main.mjs', ...args], { cwd });
  const read = (name) => readFileSync(join(cwd, name), 'utf8');
  const outputs = () =>
    readdirSync(cwd)
      .filter((name) => /^out|\.tmp$/.test(name))
      .toSorted();
  await run('1', 'out.jsonl');
  await run('2');
  const whole = read('out.jsonl');
  assert.deepEqual(outputs(), ['out.jsonl']);

  await run('3', 'out.partial.jsonl');
  assert.deepEqual([read('out.jsonl'), read('out.partial.jsonl').match(/"output":"3"/g).length], [whole, 5]);
  await run('4');
  assert.deepEqual(outputs(), ['out.jsonl']);

  await run('5', 'out.partial.jsonl');
  appendFileSync(join(cwd, 'out.partial.jsonl'), 'mine');
  await run('6');
  assert.ok(read('out.partial.jsonl').endsWith('mine'));
});

test('a run that is cancelled from a hook writes every row that it reports', async (t) => {
  const { run, rows } = await job(t);
  const controller = new AbortController();
  const callback = ({ raw }) => raw === 'On 50' && controller.abort();
  const { tasks } = await run({ callback, concurrency: 8 }, { signal: controller.signal });
  const reported = tasks.filter(({ status }) => status === 'completed').map(({ index }) => String(index));
  assert.deepEqual([done(rows('out.jsonl')), reported.includes('50')], [reported, true]);
});

test('a key that expires with every row under way does not cost the earlier file', async (t) => {
  const { state, run, read, rows, outputs, warnings } = await job(t);
  await run({ limit: 10 }, {});
  const before = read('out.jsonl');
  state.reply = (id) => (id === '0' ? undefined : expired());
  await run({ limit: 10, concurrency: 10, overwrite: true }, {});
  assert.deepEqual(outputs(), ['.praisonai-out.jsonl.db', 'out.earlier.jsonl', 'out.jsonl']);
  assert.deepEqual([read('out.earlier.jsonl'), done(rows('out.jsonl'))], [before, ['0']]);
  assert.match(warnings.join('\n'), /kept as ".*out\.earlier\.jsonl"/);
});

test('a resume whose last row fails again keeps to one file', async (t) => {
  const { state, run, outputs } = await job(t);
  state.reply = (id) => (id === '9' ? expired() : undefined);
  await run({ limit: 10 });
  await run({ limit: 10 });
  assert.deepEqual(outputs(), ['out.jsonl']);
});
