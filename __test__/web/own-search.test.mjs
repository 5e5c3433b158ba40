import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Agent } from 'praisonai';
import { FORMATS, chat, formatFixture } from '../support/formats/index.mjs';
import { tempFolder } from '../support/index.mjs';
import { A, B, C, PROVIDERS } from './replies.mjs';

const SCRIPT = [{ calls: [{ id: 'call_1', name: 'web_search', arguments: '{"query":"so"}' }] }, 'It is so.'];
const TASK = { name: 'ask', description: 'Is it so?' };

for (const format of FORMATS) {
  test(`in ${format.name}, the model gets only the results that the limits allow`, async (t) => {
    const { run, bodies } = await formatFixture(t, format, SCRIPT);
    const calls = [];
    const sub = { url: 'https://www.b.example/', title: 'Sub' };
    const search = (query, { maxResults, allowedDomains }) => {
      calls.push([query, maxResults, allowedDomains]);
      return [C, { url: 'https://nota.example/' }, { ...A, snippet: 'A snippet' }, sub, B];
    };
    const web = { search, maxResults: 2, allowedDomains: ['a.example', '*.b.example'] };
    const [entry] = (await run({ ...TASK, web }, { web: true })).tasks;
    assert.deepEqual([entry.status, entry.sources], ['completed', [A, sub]]);
    assert.deepEqual(calls, [['so', 2, ['a.example', 'b.example']]]);
    assert.match(JSON.stringify(bodies()[1]), /A snippet/);
    assert.doesNotMatch(JSON.stringify(bodies()[1]), /c\.example|nota\.example|Two/);
    assert.ok(!PROVIDERS.some(({ asks }) => asks(bodies()[0])));
  });
}

test('a resume keeps the sources, until the function or a limit changes', async (t) => {
  const { run } = await formatFixture(t, chat, ({ messages }) => SCRIPT[Number(messages.length > 2)]);
  const store = `sqlite:${join(tempFolder(t), 'runs.db')}`;
  const go = async (web) => {
    const [{ resumed, sources }] = (await run(TASK, { web }, { store }, { runId: 'job' })).tasks;
    return [resumed, sources];
  };
  const search = () => [A, B];
  assert.deepEqual(await go({ search }), [false, [A, B]]);
  assert.deepEqual(await go({ search }), [true, [A, B]]);
  assert.deepEqual(await go({ search, maxResults: 1 }), [false, [A]]);
  assert.deepEqual(await go({ search: () => [C] }), [false, [C]]);
});

test("a loop's file has each row's sources, also on resume", async (t) => {
  const { run } = await formatFixture(t, chat, ({ messages }) => SCRIPT[Number(messages.length > 2)]);
  const folder = tempFolder(t);
  const team = { store: `sqlite:${join(folder, 'runs.db')}`, variables: { rows: ['x'] } };
  const write = async (name) => {
    const outputFile = join(folder, name);
    await run({ ...TASK, loopOver: 'rows', outputFile, web: { search: () => [A] } }, {}, team, {
      runId: 'job',
    });
    return readFileSync(outputFile, 'utf8');
  };
  assert.deepEqual(JSON.parse(await write('out.jsonl')).sources, [A]);
  const [header, row] = (await write('out.csv')).split('\r\n');
  assert.match(header, /"output","sources","status"/);
  assert.ok(row.includes(JSON.stringify([A]).replaceAll('"', '""')));
});

test('a search that gives no list of pages makes the answer degraded', async (t) => {
  const { run } = await formatFixture(t, chat, SCRIPT);
  const [entry] = (await run({ ...TASK, web: { search: () => [{ url: 'javascript:1' }] } })).tasks;
  assert.deepEqual([entry.status, entry.sources], ['degraded', []]);
  assert.match(entry.faults[0], /web\.search must give an array/);
});

test("web: false on a task takes its agent's search away", async (t) => {
  const { run, bodies } = await formatFixture(t, chat, ['So.']);
  const [entry] = (await run({ ...TASK, web: false }, { web: { search: () => [] } })).tasks;
  assert.deepEqual([entry.sources, bodies()[0].tools], [undefined, undefined]);
});

test('a bad limit is an error, and an unsupported sub-option gets a notice', async (t) => {
  const { warnings } = await formatFixture(t, chat, []);
  for (const web of [3, { maxResults: 0 }, { allowedDomains: [] }, { allowedDomains: ['https://a.example'] }])
    assert.throws(() => new Agent({ web }), { code: 'INVALID_OPTION', message: /web.* must be/ });
  for (const web of [{ search: true, browse: true }, 'tavily']) assert.ok(new Agent({ web }).name);
  assert.deepEqual(
    warnings.map((text) => text.match(/"(.*)" is accepted but not yet honoured/)[1]),
    ['web.browse', 'tavily'],
  );
});
