import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Agent, Team } from 'praisonai';
import { failure, modelServer } from '../support/index.mjs';

const items = Array.from({ length: 12 }, (_, at) => `row ${at}`);
const tasks = [{ description: '{{item}}', loopOver: 'items', concurrency: 1 }];

async function loop(t, options, script = (prompt) => prompt) {
  const server = await modelServer(t, script);
  const agents = [new Agent({ instructions: 'Echo', baseUrl: server.baseUrl, ...options })];
  const team = new Team({ agents, tasks, variables: { items }, verbose: false });
  return { team, wholeAt: () => server.requests.flatMap(({ body }, at) => (body.stream ? [] : at)) };
}

test('a loop streams its first rows, and then asks for whole answers', async (t) => {
  const { team, wholeAt } = await loop(t);
  assert.deepEqual(await team.start(), items);
  assert.deepEqual(wholeAt(), [4, 5, 6, 7, 8, 9, 10, 11]);
});

for (const options of [{ stream: true }, { idleTimeout: 60_000 }])
  test(`with ${JSON.stringify(options)} every row is streamed`, async (t) => {
    const { team, wholeAt } = await loop(t, options);
    assert.deepEqual([await team.start(), wholeAt()], [items, []]);
  });

test('every row is streamed while its tokens are read', async (t) => {
  const { team, wholeAt } = await loop(t);
  let text = '';
  for await (const event of team.stream()) if (event.type === 'token') text += event.text;
  assert.deepEqual([text, wholeAt()], [items.join(''), []]);
});

test('a server that only streams is asked for one whole answer, which spends no attempt', async (t) => {
  const refusal = failure(400, { message: 'This model only supports stream mode.' });
  const { team, wholeAt } = await loop(t, {}, (prompt, { body }) => (body.stream ? prompt : refusal));
  const report = await team.run();
  assert.deepEqual([report.outputs, report.usage.requests, wholeAt()], [items, items.length, [4]]);
});
