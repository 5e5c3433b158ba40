import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { Task, Team } from 'praisonai';
import { z } from 'zod';
import { captureWarnings, failure } from '../support/index.mjs';
import { batchFixture } from '../batches/fixture.mjs';
import {
  Kind,
  cascadeFixture,
  decisionsOf,
  idOf,
  itemsOf,
  random,
  sorted,
  ticketsOf,
  topicOf,
} from './fixture.mjs';

const RUN = { runId: 'job' };
const shareRight = (report, rows) =>
  itemsOf(report).filter(({ parsed }, at) => parsed?.topic === topicOf(rows[at])).length / rows.length;
const assertAskedOnce = (server) => assert.equal(new Set(server.prompts()).size, server.requests.length);

describe('a loop with a cascade', () => {
  test('asks about few rows, keeps its promise, and says who answered', async (t) => {
    const { server, rows, team, folder } = await cascadeFixture(t);
    const outputFile = join(folder, 'out.csv');
    const report = await team({ task: { outputFile } }).run();
    const { sort } = report.cascades;
    assert.equal(report.status, 'completed');
    assert.ok(server.requests.length < rows.length / 3, `${server.requests.length} requests`);
    assert.ok(shareRight(report, rows) >= 0.9);

    const asked = new Set(server.prompts().map(idOf));
    const expected = rows.map((_, id) => (asked.has(id) ? 'model' : 'cascade'));
    assert.deepEqual(
      itemsOf(report).map(({ answeredBy }) => answeredBy),
      expected,
    );
    const [header, ...lines] = readFileSync(outputFile, 'utf8').trim().split('\r\n');
    assert.equal(header, '"item","output","topic","answered_by","status","error"');
    assert.deepEqual(
      lines.map((line) => line.match(/"(\w+)","completed"/)[1]),
      expected,
    );

    assert.deepEqual(
      [sort.rows, sort.asked, sort.saved],
      [rows.length, asked.size, rows.length - asked.size],
    );
    assert.ok(
      sort.bound >= 0.9 && sort.agreement >= sort.bound && sort.audited > 0 && sort.agreed <= sort.audited,
    );
    assert.deepEqual(
      sort.classes.map(({ answer }) => answer),
      ['refund', 'delivery', 'login'],
    );
    for (const count of ['asked', 'saved', 'audited'])
      assert.equal(
        sort.classes.reduce((sum, one) => sum + one[count], 0),
        sort[count],
      );
  });

  test('asks about every row where nothing can be learnt', async (t) => {
    const pick = random(5);
    const topics = Array.from({ length: 300 }, () => Kind.shape.topic.options[pick(3)]);
    const script = (prompt) => JSON.stringify({ topic: topics[idOf(prompt)] });
    const { team } = await cascadeFixture(t, { rows: ticketsOf(300), script });
    const report = await team({ task: { cascade: { agreement: 0.99 } } }).run();
    assert.ok(itemsOf(report).filter(({ parsed }, at) => parsed.topic !== topics[at]).length <= 3);
    assert.ok(report.cascades.sort.asked >= 295);
  });

  test('decides each row alike whatever the order of the input, the kind of source or the runId', async (t) => {
    const { rows, team } = await cascadeFixture(t);
    const plain = decisionsOf(await team().run());
    const reversed = await team().run({ rows: rows.toReversed() }, RUN);
    assert.deepEqual(decisionsOf(reversed).toReversed(), plain);
    assert.deepEqual(decisionsOf(await team().run({ rows: rows.values() })), plain);
    assert.notDeepEqual(
      decisionsOf(await team({ task: { cascade: { agreement: 0.9, seed: 1 } } }).run()),
      plain,
    );
  });

  test('takes booleans, several fields, and a schema that is one enum', async (t) => {
    const both = z.object({ topic: Kind.shape.topic, late: z.boolean().nullable() });
    const script = (prompt, { body }) =>
      JSON.stringify(
        body.response_format.json_schema.schema.properties.late
          ? { topic: topicOf(prompt), late: topicOf(prompt) === 'delivery' || null }
          : { value: topicOf(prompt) },
      );
    const { team } = await cascadeFixture(t, { script });
    const learnt = (report) => itemsOf(report).find(({ answeredBy }) => answeredBy === 'cascade').parsed;
    const report = await team({ task: { outputSchema: both } }).run();
    assert.deepEqual(Object.keys(learnt(report)), ['topic', 'late']);
    assert.ok(report.cascades.sort.classes.some(({ answer }) => answer === 'late: true'));
    assert.equal(typeof learnt(await team({ task: { outputSchema: Kind.shape.topic } }).run()), 'string');
  });

  test('asks the model where a guardrail would change an answer a second time', async (t) => {
    const { team, rows } = await cascadeFixture(t, { rows: ticketsOf(500) });
    const next = { refund: 'login', login: 'delivery', delivery: 'delivery' };
    const shift = (text) => ({
      status: 'passed',
      modifiedContent: JSON.stringify({ topic: next[JSON.parse(text).topic] }),
    });
    const report = await team({ task: { guardrails: { output: [shift] } } }).run();
    assert.ok(
      itemsOf(report).filter(({ parsed }, at) => parsed.topic === next[topicOf(rows[at])]).length >= 450,
    );
  });

  test('puts its own answers through guardrails and hooks', async (t) => {
    const { team, rows } = await cascadeFixture(t, { script: (prompt) => sorted(prompt) });
    const hooked = [];
    const guardrails = { input: [(text) => !text.includes('#7\n') && !text.endsWith('#7')] };
    const report = await team({ task: { guardrails, callback: ({ index }) => hooked.push(index) } }).run();
    assert.equal(itemsOf(report)[7].error.code, 'INPUT_BLOCKED');
    assert.equal(new Set(hooked).size, rows.length - 1);
  });
});

describe('a cascade that is interrupted', () => {
  test('a finished run resumes with no call and no hook', async (t) => {
    const { server, team } = await cascadeFixture(t);
    let hooks = 0;
    const options = { task: { callback: () => hooks++ } };
    const first = await team(options).run(undefined, RUN);
    const [requests, hooked] = [server.requests.length, hooks];
    const again = await team(options).run(undefined, RUN);
    assert.deepEqual([decisionsOf(again), again.cascades], [decisionsOf(first), first.cascades]);
    assert.deepEqual([server.requests.length, hooks], [requests, hooked]);
  });

  test('a budget stops it, and calls that go on end as an unbroken run does', async (t) => {
    const { server, team } = await cascadeFixture(t);
    const unbroken = await team().run();
    server.requests.length = 0;
    captureWarnings(t);
    const reports = [];
    do reports.push(await team({ budget: { requests: 25 } }).run(undefined, RUN));
    while (reports.at(-1).status === 'budget_exceeded' && reports.length < 50);
    assert.ok(reports.length > 2);
    assert.deepEqual([reports[0].cascades.sort.agreement, reports[0].cascades.sort.bound], [null, null]);
    assert.ok(itemsOf(reports[0]).every(({ status }) => ['completed', 'skipped'].includes(status)));
    assert.deepEqual(decisionsOf(reports.at(-1)), decisionsOf(unbroken));
    assert.equal(server.requests.length, unbroken.usage.requests);
  });

  test('a cancel loses only what was in flight', async (t) => {
    let controller;
    const script = (prompt, request, index) => (index % 40 === 39 && controller?.abort(), sorted(prompt));
    const { team } = await cascadeFixture(t, { script });
    const unbroken = await team().run();
    let report;
    for (let call = 0; call < 50 && report?.status !== 'completed'; call++) {
      controller = new AbortController();
      report = await team({ concurrency: 4 }).run(undefined, { ...RUN, signal: controller.signal });
    }
    assert.deepEqual(decisionsOf(report), decisionsOf(unbroken));
  });

  test('a resume asks only about the rows that failed', async (t) => {
    let isBroken = true;
    const script = (prompt) => (isBroken && idOf(prompt) % 10 === 0 ? failure(400) : sorted(prompt));
    const { server, team } = await cascadeFixture(t, { script });
    captureWarnings(t);
    const first = await team().run(undefined, RUN);
    const failed = itemsOf(first)
      .filter(({ error }) => error)
      .map(({ index }) => index);
    [isBroken, server.requests.length] = [false, 0];
    const second = await team().run(undefined, RUN);
    assert.ok(failed.length > 0);
    assert.deepEqual(
      server
        .prompts()
        .map(idOf)
        .toSorted((a, b) => a - b),
      failed,
    );
    const others = (report) => decisionsOf(report).filter((_, at) => !failed.includes(at));
    assert.deepEqual([second.status, others(second)], ['completed', others(first)]);
  });

  test('an outage changes nothing', async (t) => {
    let downFrom = Infinity;
    const script = (prompt, request, index) =>
      index >= downFrom && index < downFrom + 5 ? failure(503) : sorted(prompt);
    const { server, team } = await cascadeFixture(t, { script });
    const unbroken = await team().run();
    captureWarnings(t);
    downFrom = server.requests.length + 3;
    const report = await team({ task: { maxRetries: 1, concurrency: 1 } }).run();
    assert.deepEqual(decisionsOf(report), decisionsOf(unbroken));
  });

  test('an outage that begins with the last rows of a round fails none', async (t) => {
    const script = (prompt, request, index) => (index >= 28 && index < 33 ? failure(503) : sorted(prompt));
    const { team } = await cascadeFixture(t, { script });
    captureWarnings(t);
    assert.equal((await team({ task: { maxRetries: 1, concurrency: 1 } }).run()).status, 'completed');
  });

  test('a few new rows cost only their own calls', async (t) => {
    const { server, team, rows } = await cascadeFixture(t);
    const first = await team().run({ rows: rows.slice(5) }, RUN);
    server.requests.length = 0;
    const second = await team().run(undefined, RUN);
    assert.deepEqual([server.requests.length, decisionsOf(second).slice(5)], [5, decisionsOf(first)]);
  });

  test('a new guardrail that changes the prompts has the rows decided anew', async (t) => {
    const { team, rows } = await cascadeFixture(t);
    await team().run(undefined, RUN);
    const guardrails = { input: [(text) => ({ status: 'passed', modifiedContent: `${text} money` })] };
    const report = await team({ task: { guardrails } }).run(undefined, RUN);
    assert.ok(itemsOf(report).filter(({ parsed }) => parsed.topic === 'refund').length >= 0.9 * rows.length);
  });

  test('a key that is refused stops it early, and no row is made up', async (t) => {
    const { server, team } = await cascadeFixture(t, { script: () => failure(401) });
    captureWarnings(t);
    const report = await team().run();
    assert.equal(report.status, 'failed');
    assert.ok(server.requests.length < 40);
    assert.equal(report.tasks.at(-1).error.code, 'AUTHENTICATION');
    assert.equal(report.cascades.sort.saved, 0);
  });

  test('answers from a trial count for free, and without the cascade its own answers are asked for', async (t) => {
    const { server, team, rows } = await cascadeFixture(t);
    await team({ task: { cascade: false, limit: 100 } }).run(undefined, RUN);
    const report = await team().run(undefined, RUN);
    assert.ok(
      itemsOf(report)
        .slice(0, 100)
        .every(({ answeredBy, resumed }) => answeredBy === 'model' && resumed),
    );
    await team({ task: { cascade: false } }).run(undefined, RUN);
    assert.equal(server.requests.length, rows.length);
    assertAskedOnce(server);
  });

  test('in batches that nobody waits for, it ends as it does live', async (t) => {
    const rows = ticketsOf(1200);
    const { server, team } = await batchFixture(t, 'gpt-4o-mini', {
      rows,
      script: ({ last }) => sorted(last),
    });
    const options = { task: { outputSchema: Kind, cascade: { agreement: 0.9 } } };
    const run = () => team(options).run(undefined, { ...RUN, batch: { wait: false } });
    let report = await run();
    for (let call = 0; call < 40 && report.status === 'awaiting_batch'; call++) {
      await Promise.all(server.batches.map((batch) => batch.finish()));
      report = await run();
    }
    assert.ok([...server.timesBilled().values()].every((times) => times === 1));
    assert.ok(server.batches.length > 1);
    assert.deepEqual(decisionsOf(report), decisionsOf(await team(options).run()));
  });
});

describe("a cascade in a row's team", () => {
  const script = (prompt) =>
    prompt.startsWith('Sort') ? topicOf(prompt.split('\n')[0]) : `reply ${idOf(prompt)}`;
  const routed = (agent, rows, folder, options) => {
    const perRow = new Team({
      agents: [agent],
      tasks: [
        { name: 'clean', handler: ({ item }) => item.text.trim() },
        {
          name: 'sort',
          description: 'Sort: {{clean.output}}',
          routing: { refund: 'reply', delivery: 'exit', login: 'exit' },
          cascade: { agreement: 0.9 },
        },
        { name: 'reply', description: 'Answer: {{text}}' },
      ],
    });
    const [inputFile, outputFile] = ['in.csv', 'out.jsonl'].map((name) => join(folder, name));
    writeFileSync(inputFile, `text\n${rows.join('\n')}`);
    const tasks = [{ name: 'tickets', inputFile, team: perRow, outputFile }];
    const store = `sqlite:${join(folder, 'runs.db')}`;
    return new Team({ tasks, store, verbose: false, ...options });
  };
  const linesOf = (folder) =>
    readFileSync(join(folder, 'out.jsonl'), 'utf8').trim().split('\n').map(JSON.parse);

  test('routes each row by the answer, whoever gave it, also through a budget', async (t) => {
    const { agent, rows, folder, server } = await cascadeFixture(t, { script });
    captureWarnings(t);
    let report;
    for (let call = 0; call < 20 && report?.status !== 'completed'; call++)
      report = await routed(agent, rows, folder, { budget: { requests: 100 } }).run(undefined, RUN);
    const [lines, cascade] = [linesOf(folder), report.cascades['tickets.sort']];
    assert.ok(lines.every(({ sort, reply }, id) => reply === (sort === 'refund' ? `reply ${id}` : null)));
    assert.ok(lines.filter(({ sort, text }) => sort === topicOf(text)).length >= 0.9 * rows.length);
    assert.equal(lines.filter((line) => line['sort.answered_by'] === 'cascade').length, cascade.saved);
    assert.ok(cascade.saved > rows.length / 2);
    assert.equal(itemsOf(report)[0].steps[1].answeredBy, lines[0]['sort.answered_by']);
    assertAskedOnce(server);
  });

  test('a default route is a class that only the model takes, wherever it is listed', async (t) => {
    const { agent, rows, folder } = await cascadeFixture(t, { script });
    const run = (routing) => {
      const sort = { name: 'sort', description: 'Sort: {{item}}', routing, maxRetries: 1, cascade: true };
      const tasks = [{ name: 'all', loopOver: 'rows', team: new Team({ agents: [agent], tasks: [sort] }) }];
      return new Team({ tasks, store: `sqlite:${join(folder, 'runs.db')}`, verbose: false }).run(
        { rows },
        RUN,
      );
    };
    const first = await run({ refund: 'exit', login: 'exit', default: 'exit' });
    assert.equal(first.cascades['all.sort'].classes.find(({ answer }) => answer === 'default').saved, 0);
    const { outputs } = await run({ default: 'exit', refund: 'exit', login: 'exit' });
    assert.ok(outputs.filter((topic, at) => topic === topicOf(rows[at])).length >= 0.95 * rows.length);
  });

  test('two cascades and a step with a slow hook go side by side', async (t) => {
    const { agent, rows, sort } = await cascadeFixture(t, { rows: ticketsOf(600) });
    const slow = { name: 'slow', handler: () => 'ok', callback: () => new Promise(setImmediate) };
    const tasks = [sort, { ...sort, name: 'again', description: 'Again: {{item}}' }, slow];
    const team = new Team({ agents: [agent], tasks, process: 'parallel' });
    const report = await new Team({ tasks: [{ name: 'all', loopOver: 'rows', team }], verbose: false }).run({
      rows,
    });
    assert.equal(report.status, 'completed');
    for (const { asked, saved } of Object.values(report.cascades))
      assert.ok(saved > 0 && asked + saved === 600);
    assert.deepEqual(Object.keys(report.cascades), ['all.sort', 'all.again']);
  });
});

describe('a cascade is refused', () => {
  const cases = {
    'with no fixed set of answers': [{ outputSchema: undefined }, /fixed set/],
    'with a field of free text': [
      { outputSchema: Kind.extend({ why: z.string() }) },
      /"why" can be anything/,
    ],
    'on a handler': [{ handler: () => '{}' }, /that a model answers/],
    'with a percentage': [{ cascade: { agreement: 95 } }, /such as 0\.95/],
    'beside an approval': [{ needsApproval: true }, /needsApproval/],
    'with no loop': [{ loopOver: undefined }, /needs a loop/],
  };
  for (const [name, [task, message]] of Object.entries(cases))
    test(name, async (t) => {
      const { team, server } = await cascadeFixture(t);
      await assert.rejects(async () => team({ task }).run(), { code: 'INVALID_OPTION', message });
      assert.equal(server.requests.length, 0);
    });

  test('in a loop within a loop', async (t) => {
    const { team, rows } = await cascadeFixture(t);
    const outer = new Task({ loopOver: 'rows', team: team({ store: undefined }) });
    await assert.rejects(new Team({ tasks: [outer] }).run({ rows }), /loop within a loop/);
  });
});
