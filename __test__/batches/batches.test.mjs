import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { setImmediate as turn, setTimeout as sleep } from 'node:timers/promises';
import { Team, tool } from 'praisonai';
import { captureWarnings } from '../support/index.mjs';
import {
  MODELS,
  answersOf,
  assertBilledOnce,
  batchFixture,
  echo,
  itemsOf,
  liveRequests,
  rowsOf,
  sizesOf,
} from './fixture.mjs';

const LEAVE = { wait: false };
const near = (one, other) => assert.ok(Math.abs(one - other) <= other * 0.01, `${one} is not near ${other}`);
const finishAll = (server) => Promise.all(server.batches.map((batch) => batch.finish()));

/** Calls without waiting, and finishes the batches in between, until the run no longer waits. */
async function inRounds({ run, server }, options) {
  const reports = [await run(LEAVE, options)];
  while (reports.at(-1).status === 'awaiting_batch') {
    assert.ok(reports.length < 12, 'The run never ends.');
    await finishAll(server);
    reports.push(await run(LEAVE, options));
  }
  return reports;
}

for (const [provider, model] of Object.entries(MODELS)) {
  describe(`batches of ${provider}`, { concurrency: true }, () => {
    test('one row goes live and the rest in one batch, at the price that the server bills', async (t) => {
      const { server, run, expected } = await batchFixture(t, model, { rows: rowsOf(300) });
      const report = await run();
      assert.equal(report.status, 'completed');
      assert.deepEqual(answersOf(report), expected);
      assert.deepEqual([liveRequests(server).length, sizesOf(server)], [1, [299]]);
      assert.ok(server.batches[0].rows.every(({ body }) => !body.stream));
      assert.equal(report.usage.requests, 300);
      near(report.usd, server.bill().usd);
      assert.deepEqual(answersOf(await run()), expected);
      assertBilledOnce(server, 300);
    });

    test('equal rows each get an answer of their own', async (t) => {
      const script = ({ index }) => `answer ${index}`;
      const { run } = await batchFixture(t, model, { rows: Array(5).fill('same'), script });
      assert.equal(new Set(answersOf(await run())).size, 5);
    });

    test('tool turns go in a further batch, with 16 tools at once', async (t) => {
      const script = ({ last }) =>
        last.startsWith('row')
          ? { calls: [{ id: 'call_1', name: 'look', arguments: JSON.stringify({ row: last }) }] }
          : 'done';
      const { server, run } = await batchFixture(t, model, { rows: rowsOf(60), script });
      let [calls, running, most] = [0, 0, 0];
      const parameters = { type: 'object', properties: { row: { type: 'string' } }, required: ['row'] };
      async function execute({ row }) {
        [calls, most] = [calls + 1, Math.max(most, ++running)];
        await turn();
        running--;
        return `found ${row}`;
      }
      const report = await run(true, {
        agent: { tools: [tool({ name: 'look', description: 'Looks', parameters, execute })] },
      });
      assert.deepEqual(answersOf(report), Array(60).fill('done'));
      assert.deepEqual([sizesOf(server), calls], [[59, 59], 60]);
      assert.ok(most <= 16, `${most} tools ran at once`);
    });

    test('only a failure that may pass is sent again', async (t) => {
      const failures = new Map([
        ['row 5', 500],
        ['row 6', 400],
      ]);
      const script = (request) => {
        const status = failures.get(request.last);
        return failures.delete(request.last) ? { status } : echo(request);
      };
      const { server, run, expected } = await batchFixture(t, model, { script });
      const items = itemsOf(await run());
      assert.deepEqual(
        [items[5].raw, items[5].attempts, items[6].error.code],
        ['seen row 5', 2, 'BAD_REQUEST'],
      );
      assert.deepEqual(sizesOf(server), [39, 1]);
      assert.deepEqual(answersOf(await run()), expected);
      assertBilledOnce(server, 40);
    });

    test('a row that is missing from the results fails, and is not sent again unasked', async (t) => {
      const script = (request) => (request.last === 'row 7' ? { lost: true } : echo(request));
      const { server, run, expected } = await batchFixture(t, model, { script });
      const report = await run();
      assert.equal(itemsOf(report)[7].error.code, 'BAD_RESPONSE');
      assert.deepEqual([answersOf(report), sizesOf(server)], [expected.with(7, ''), [39]]);
    });

    test('what expired is sent again, and uses no attempt', async (t) => {
      const { server, run, expected } = await batchFixture(t, model, { batch: { hold: true } });
      const running = run(true, { task: { maxRetries: 0 } });
      const first = await server.created(1);
      server.batch.hold = false;
      // An expired job of Gemini's gives nothing back.
      const kept = provider === 'gemini' ? 0 : 10;
      await first.answer(kept);
      await first.expire();
      assert.deepEqual([answersOf(await running), sizesOf(server)], [expected, [39, 39 - kept]]);
      assertBilledOnce(server, 40);
    });

    for (const how of ['waits', 'does not wait']) {
      test(`a call that ${how} gets through a queue too small for all rows`, async (t) => {
        const batch = {
          queueTokens: provider === 'anthropic' ? undefined : 50,
          queueRows: 15,
          hold: how !== 'waits',
        };
        const fixture = await batchFixture(t, model, { batch });
        const report = how === 'waits' ? await fixture.run() : (await inRounds(fixture)).at(-1);
        assert.deepEqual(answersOf(report), fixture.expected);
        assert.ok(fixture.server.batches.length > 1);
        assertBilledOnce(fixture.server, 40);
      });
    }

    test('failed polls and a broken download cost nothing', async (t) => {
      const faults = new Map([
        ['poll before', { status: 503 }],
        ['download midway', 'drop'],
      ]);
      const onStep = ({ step, when }) => {
        const fault = faults.get(`${step} ${when}`);
        return faults.delete(`${step} ${when}`) && fault;
      };
      const { server, run, expected } = await batchFixture(t, model, { batch: { onStep } });
      assert.deepEqual([answersOf(await run()), sizesOf(server), faults.size], [expected, [39], 0]);
    });

    test('a batch whose creation got no answer is found, and not made again', async (t) => {
      const onStep = ({ step, when }) => step === 'create' && when === 'after' && 'drop';
      const { server, run, expected } = await batchFixture(t, model, { batch: { onStep } });
      assert.deepEqual([answersOf(await run()), sizesOf(server)], [expected, [39]]);
    });

    test('wait: false ends the call, and the one that collects counts the cost', async (t) => {
      const { server, run, team, folder, expected } = await batchFixture(t, model, { batch: { hold: true } });
      const outputFile = join(folder, 'out.jsonl');
      const options = { task: { outputFile } };
      const first = await run(LEAVE, options);
      assert.deepEqual([first.status, first.usage.requests], ['awaiting_batch', 1]);
      await assert.rejects(team(options).start(undefined, { runId: 'job', batch: LEAVE }), {
        code: 'AWAITING_BATCH',
      });
      await finishAll(server);
      const last = await run(LEAVE, options);
      assert.deepEqual([last.status, answersOf(last), last.usage.requests], ['completed', expected, 39]);
      assert.deepEqual(readFileSync(outputFile, 'utf8').match(/seen row \d+/g), expected);
      near(first.usd + last.usd, server.bill().usd);
      assertBilledOnce(server, 40);
    });

    test('a call without batch waits for the rows that are in one', async (t) => {
      const { server, run, expected } = await batchFixture(t, model, { batch: { hold: true } });
      await run(LEAVE);
      server.batch.onStep = ({ step, when, batch }) =>
        void (step === 'poll' && when === 'after' && batch.finish());
      assert.deepEqual(answersOf(await run(false)), expected);
      assertBilledOnce(server, 40);
    });

    test('cancel keeps the finished rows, and a later call does the rest', async (t) => {
      const batch = { hold: true, cancelKeepsRows: true };
      const { server, run, team, expected } = await batchFixture(t, model, { batch });
      await run(LEAVE);
      await server.batches[0].answer(10);
      const report = await run({ cancel: true });
      assert.deepEqual([report.status, server.batches[0].state], ['cancelled', 'cancelled']);
      assert.equal(answersOf(report).filter(Boolean).length, 11);
      await assert.rejects(team().start(undefined, { runId: 'job', batch: { cancel: true } }), {
        code: 'BATCH_CANCELLED',
      });
      assert.equal(server.bill().calls, 11);
      assert.deepEqual(answersOf(await run(false)), expected);
      assertBilledOnce(server, 40);
    });
  });
}

describe('batches', { concurrency: true }, () => {
  const model = MODELS.openai;

  test('the Responses API has them too', async (t) => {
    const { server, run, expected } = await batchFixture(t, model);
    assert.deepEqual(answersOf(await run(true, { agent: { api: 'responses' } })), expected);
    assert.deepEqual([sizesOf(server), server.batches[0].rows[0].format], [[39], 'responses']);
  });

  test("each step of a row's team has a batch", async (t) => {
    const { server, run, agent, rows } = await batchFixture(t, model, {
      script: ({ last }) => last.split('\n')[0],
    });
    const steps = [
      { name: 'one', description: 'one {{item}}' },
      { name: 'two', description: 'two {{item}}' },
    ];
    const team = new Team({ agents: [agent()], tasks: steps });
    const report = await run(true, { tasks: [{ name: 'loop', loopOver: 'rows', team }] });
    assert.deepEqual([answersOf(report), sizesOf(server)], [rows.map((row) => `two ${row}`), [39, 39]]);
  });

  test('an agent that a handler calls joins one batch, while 16 handlers run at once', async (t) => {
    const { server, run, agent, expected } = await batchFixture(t, model, { rows: rowsOf(100) });
    const [asked, counts] = [agent(), { running: 0, most: 0 }];
    async function work() {
      counts.most = Math.max(counts.most, ++counts.running);
      await turn();
      counts.running--;
    }
    const handler = async ({ item }) => {
      await work();
      const answer = await asked.chat(item);
      return work().then(() => answer);
    };
    const report = await run(true, { task: { handler } });
    assert.deepEqual([answersOf(report), sizesOf(server)], [expected, [99]]);
    assert.ok(counts.most <= 16, `${counts.most} handlers ran at once`);
  });

  test('a handler cannot make a result of an answer that has yet to come', async (t) => {
    const fixture = await batchFixture(t, model, { batch: { hold: true } });
    const asked = fixture.agent();
    const handler = ({ item }) => asked.chat(item).catch(() => 'nothing');
    const reports = await inRounds(fixture, { task: { handler } });
    assert.deepEqual([reports.length, answersOf(reports[1])], [2, fixture.expected]);
    assertBilledOnce(fixture.server, 40);
  });

  test("a row's attempts and corrections go on across calls that do not wait", async (t) => {
    const script = ({ last }) => {
      if (last === 'row 3') return { status: 500 };
      return last.startsWith('row') ? 'no JSON' : '{"ok":true}';
    };
    const fixture = await batchFixture(t, model, { rows: rowsOf(6), script, batch: { hold: true } });
    const outputSchema = { type: 'object', properties: { ok: { type: 'boolean' } }, required: ['ok'] };
    const reports = await inRounds(fixture, { task: { outputSchema, maxRetries: 2 } });
    assert.deepEqual(answersOf(reports.at(-1)), Array(6).fill('{"ok":true}').with(3, ''));
    assertBilledOnce(fixture.server, 10);
    near(
      reports.reduce((sum, { usd }) => sum + usd, 0),
      fixture.server.bill().usd,
    );
  });

  test('a bad request shows live, and no batch is sent', async (t) => {
    const { server, run } = await batchFixture(t, model, { rows: rowsOf(500), script: { status: 400 } });
    assert.deepEqual([(await run()).status, sizesOf(server)], ['failed', []]);
    assert.ok(server.requests.length < 64);
  });

  for (const how of ['waits', 'does not wait']) {
    test(`a budget holds for a run that ${how}`, async (t) => {
      const fixture = await batchFixture(t, model, { rows: rowsOf(1000), batch: { hold: how !== 'waits' } });
      const options = { agent: { maxTokens: 5 }, budget: { tokens: 4000 } };
      const reports = how === 'waits' ? [await fixture.run(true, options)] : await inRounds(fixture, options);
      const { input, output } = fixture.server.bill();
      assert.equal(reports.at(-1).status, 'budget_exceeded');
      assert.ok(input + output <= 4000 && input + output > 3600, `${input + output} tokens were billed`);
    });
  }

  test('a budget with room to spare costs one small batch', async (t) => {
    const { server, run } = await batchFixture(t, model, { rows: rowsOf(10_000) });
    assert.equal((await run(true, { budget: { tokens: 150_000 } })).status, 'completed');
    assert.equal(server.batches.length, 2);
  });

  test('a tool that calls an agent, and a guardrail that does, wait for their batches', async (t) => {
    const script = ({ last, body }) => {
      if (!body.tools) return `inner ${last}`;
      const call = { id: 'call_1', name: 'ask', arguments: JSON.stringify({ row: last }) };
      return last.startsWith('row') ? { calls: [call] } : `outer ${last}`;
    };
    const fixture = await batchFixture(t, model, { rows: rowsOf(20), script, batch: { hold: true } });
    const [asked, judge] = [fixture.agent({ name: 'Asked' }), fixture.agent({ name: 'Judge' })];
    const parameters = { type: 'object', properties: { row: { type: 'string' } }, required: ['row'] };
    const tools = [
      tool({ name: 'ask', description: 'Asks', parameters, execute: ({ row }) => asked.chat(`q ${row}`) }),
    ];
    const guardrails = [async (text) => Boolean(await judge.chat(`judge ${text}`))];
    const reports = await inRounds(fixture, { agent: { tools }, task: { guardrails } });
    assert.deepEqual(
      answersOf(reports.at(-1)),
      fixture.rows.map((row) => `outer inner q ${row}`),
    );
    assert.equal(reports.at(-1).status, 'completed');
    assertBilledOnce(fixture.server, 80);
  });

  test('the items of a slow iterable share a batch', async (t) => {
    const { server, run, rows, expected } = await batchFixture(t, model, { rows: rowsOf(5) });
    async function* slowly() {
      for (const row of rows) yield sleep(250, row);
    }
    assert.deepEqual(
      [answersOf(await run(true, { variables: { rows: slowly() } })), sizesOf(server)],
      [expected, [4]],
    );
  });

  test('a call that is aborted leaves its batch to the next', async (t) => {
    const { server, run, team, expected } = await batchFixture(t, model, { batch: { hold: true } });
    const controller = new AbortController();
    const running = team().run(undefined, { runId: 'job', batch: true, signal: controller.signal });
    await server.created(1);
    controller.abort();
    assert.equal((await running).status, 'cancelled');
    await finishAll(server);
    assert.deepEqual([answersOf(await run()), sizesOf(server)], [expected, [39]]);
  });

  test('a key that a function gives goes with every call about a batch', async (t) => {
    const { server, run } = await batchFixture(t, model);
    assert.equal((await run(true, { agent: { apiKey: async () => 'given-key' } })).status, 'completed');
    assert.deepEqual(
      [...new Set(server.steps.map(({ headers }) => headers.authorization))],
      ['Bearer given-key'],
    );
  });

  test('a stream tells of each batch', async (t) => {
    const { team } = await batchFixture(t, model);
    const news = [];
    for await (const event of team().stream(undefined, { runId: 'job', batch: true }))
      if (event.type === 'batch' && event.state !== 'running')
        news.push([event.task, event.state, event.requests, event.finished]);
    assert.deepEqual(news, [
      ['loop', 'sent', 39, null],
      ['loop', 'ended', 39, 39],
    ]);
  });

  test('what cannot use batches is refused before any call', async (t) => {
    const { server, run, team } = await batchFixture(t, model);
    const refused = (running, message) => assert.rejects(running, { code: 'INVALID_OPTION', message });
    await refused(team().run(undefined, { batch: true }), /needs a runId/);
    await refused(run('yes'), /batch/);
    await refused(run({ wait: 'no' }), /wait/);
    await refused(run({ cancel: true, wait: false }), /takes no wait/);
    await refused(run(true, { tasks: [{ description: 'Once' }] }), /no loop/);
    await refused(run(true, { agent: { llm: 'deepseek/deepseek-chat' } }), /deepseek.*no batch API/);
    const object = {
      llm: { generateText: async () => ({ text: 'answer' }) },
      baseUrl: undefined,
      apiKey: undefined,
    };
    await refused(run(true, { agent: object }), /model object has no batch API/);
    await refused(run(true, { agent: { fallback: [server.options('gpt-6-luna')] } }), /batch cannot be used/);
    server.batch.onStep = () => ({ status: 404 });
    await refused(run(), /gpt-4o-mini at .* has no batch API/);
    assert.equal(server.requests.length, 0);
  });
});

test('a batch that no row asks for any more is told of, and can be cancelled', async (t) => {
  const warnings = captureWarnings(t);
  const { server, run } = await batchFixture(t, MODELS.openai, { batch: { hold: true } });
  await run(LEAVE);
  const edited = { task: { description: 'Edited {{item}}' } };
  await run(false, edited);
  await turn();
  assert.match(warnings.map((warning) => warning.message ?? warning).join(), /1 of the run's batches/);
  await run({ cancel: true }, edited);
  assert.equal(server.batches[0].state, 'cancelled');
});

test("a search for a lost batch downloads each of the account's other batches only once", async (t) => {
  const { server, rows, team, run, expected } = await batchFixture(t, MODELS.anthropic);
  const others = { variables: { rows: rows.map((row) => `other ${row}`) } };
  await team(others).run(undefined, { runId: 'other', batch: true });

  // The new batch is as large as the other, loses its id, and ends only at the third search.
  let searches = 0;
  server.batch.hold = true;
  server.batch.onStep = async ({ step, when }) => {
    if (step === 'list' && when === 'before' && server.batches[1] && ++searches === 3)
      await server.batches[1].finish();
    return step === 'create' && when === 'after' ? 'drop' : undefined;
  };
  server.steps.length = 0;
  assert.deepEqual(answersOf(await run()), expected);
  assert.equal(server.steps.filter(({ url }) => url.includes(`${server.batches[0].id}/results`)).length, 1);
  assertBilledOnce(server, 2 * rows.length);
});
