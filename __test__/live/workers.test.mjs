import assert from 'node:assert/strict';
import { test } from 'node:test';
import { attach, cancel, submit } from 'praisonai/bullmq';
import { answer, failure, tempFolder } from '../support/index.mjs';
import { calls, resultsOf } from '../support/tool-calls.mjs';
import { until } from '../support/workers.mjs';
import { range, site } from './worker-site.mjs';
import { teams } from './worker-teams.mjs';

const done = (count) => range(count).map((item) => `done ${item}`);

test('both workers take part, within the loop’s concurrency', async (t) => {
  let [now, most] = [0, 0];
  const script = async (prompt) => {
    most = Math.max(most, ++now);
    await new Promise((resolve) => setTimeout(resolve, 20));
    now--;
    return prompt;
  };
  const { submit: run, connection, notes } = await site(t, ['edited', 'noted'], { script });
  await run({ items: range(300) });
  assert.ok(most > 4 && most <= 16, String(most));
  await submit('noted', { items: range(300), waitMs: 5 }, { connection });
  assert.equal(new Set(notes().map(([pid]) => pid)).size, 2);
});

test('hooks fire once for each item', async (t) => {
  const { submit, notes } = await site(t, ['hooked']);
  await submit({ items: ['a', 'b'] });
  assert.deepEqual(
    notes()
      .map((note) => note.slice(1).join(' '))
      .toSorted(),
    ['end a', 'end b', 'start each', 'start each'],
  );
});

test('a client can leave, come back, and watch the progress', async (t) => {
  const { submit, connection, notes } = await site(t, ['noted']);
  const input = { items: range(160), waitMs: 150 };
  const leaving = new AbortController();
  const first = submit(input, { runId: 'long', detach: leaving.signal });
  await until(() => notes().length > 0);
  leaving.abort(new Error('Gone'));
  await assert.rejects(first, { message: 'Gone' });
  await assert.rejects(submit({ items: [] }, { runId: 'long' }), { code: 'RUN_LOCKED' });

  const seen = [];
  const [attached, joined] = await Promise.all([
    attach('long', { connection, onProgress: (progress) => seen.push(progress) }),
    submit(input, { runId: 'long' }),
  ]);
  assert.deepEqual(attached.outputs, done(160));
  assert.deepEqual(joined, attached);
  assert.deepEqual(await attach('long', { connection }), attached);
  assert.equal(notes().length, 160);
  const midway = seen.flatMap(({ tasks }) => tasks).find((task) => task.done > 0 && task.done < 160);
  assert.deepEqual({ ...midway, done: 1 }, { name: 'each', status: 'running', total: 160, done: 1 });
  await assert.rejects(attach('other', { connection }), { code: 'RUN_NOT_FOUND' });
});

test('a cancelled run stops its handlers, and goes on from there when it is submitted again', async (t) => {
  const { submit, connection, notes } = await site(t, ['noted']);
  const input = { items: range(200), waitMs: 100 };
  const run = submit(input, { runId: 'stop' });
  await until(() => notes().length > 40);
  await cancel('stop', { connection });
  const { status, tasks } = await run;
  assert.equal(status, 'cancelled');
  const finished = tasks.filter((entry) => entry.status === 'completed').length;
  assert.ok(finished > 0 && finished < 200);

  const second = await submit(input, { runId: 'stop' });
  assert.deepEqual(second.outputs, done(200));
  assert.ok(second.tasks.filter((entry) => entry.resumed).length >= finished);

  const signal = AbortSignal.timeout(300);
  assert.equal((await submit({ items: [1], waitMs: 60_000 }, { signal })).status, 'cancelled');
});

test('a second call repeats only what failed or changed, under the same idempotency keys', async (t) => {
  const { submit, notes } = await site(t, ['noted']);
  const call = async (input) => {
    const before = notes().length;
    const { outputs } = await submit(input, { runId: 'again' });
    return [
      outputs,
      notes()
        .slice(before)
        .map(([, item]) => item)
        .toSorted(),
    ];
  };
  assert.deepEqual(await call({ items: [1, 2, 2], failing: 1 }), [
    ['', 'done 2', 'done 2'],
    [1, 2, 2],
  ]);
  assert.deepEqual(await call({ items: [0, 1, 2, 2], failing: 1 }), [
    ['done 0', '', 'done 2', 'done 2'],
    [0, 1],
  ]);
  assert.deepEqual(await call({ items: [2], failing: 1, label: 'new' }), [['new 2'], [2]]);
  assert.equal(new Set(notes().map(([, , key]) => key)).size, 4);
});

test('answers are kept through an edit of the team that leaves their prompts alone', async (t) => {
  const { submit, model, workers, addWorker } = await site(t, ['edited'], { workers: 1 });
  await submit({ items: ['a', 'b'] }, { runId: 'edit' });
  assert.equal(await workers[0].close(), 0);
  await addWorker({ env: { WORDING: '{{item}}' } });
  const { usage, tasks } = await submit({ items: ['Say a', 'b'] }, { runId: 'edit' });
  assert.deepEqual([usage.requests, tasks.map(({ resumed }) => resumed)], [1, [true, false]]);
  assert.equal(model.requests.length, 3);
});

test('a worker with another definition takes no part, and the client is told when none fits', async (t) => {
  const { submit, model, addWorker, connection, redis } = await site(t, ['edited'], { workers: 0 });
  await assert.rejects(submit({}, { workerTimeout: 0 }), {
    code: 'NO_WORKER',
    message: /No worker serves the team "edited"/,
  });
  await addWorker({ env: { WORDING: 'Shout {{item}}' } });
  const team = teams.edited();
  await assert.rejects(submit({}, { team, workerTimeout: 0 }), {
    code: 'NO_WORKER',
    message: /define it differently/,
  });

  const fitting = await addWorker();
  await submit({ items: range(100) }, { team });
  await submit({ items: range(100) });
  assert.ok(model.prompts().every((prompt) => prompt.startsWith('Say')));

  const run = submit({ items: range(100_000) }, { runId: 'orphan', workerTimeout: 0 });
  await model.received(210);
  await fitting.kill();
  await assert.rejects(run, { code: 'NO_WORKER', message: /differently.*"orphan"/ });
  await cancel('orphan', { connection });
  assert.equal((await attach('orphan', { connection })).status, 'cancelled');
  for (const key of await redis.keys('praisonai:work-*:????????-*'))
    assert.notEqual(await redis.pttl(key), -1, key);
});

test('workers whose environments name different models do not mix their answers', async (t) => {
  const { submit, model, addWorker } = await site(t, ['edited'], { workers: 1 });
  await addWorker({ env: { OPENAI_MODEL_NAME: 'other' } });
  const { status, tasks } = await submit({ items: range(500) });
  assert.equal(status, 'failed');
  assert.match(tasks.at(-1).error.message, /One worker would ask .* Set llm/);
  assert.equal(new Set(model.requests.map(({ body }) => body.model)).size, 1);
});

test('only one worker needs the file', async (t) => {
  const { submit, addWorker } = await site(t, ['files']);
  const missing = await submit();
  assert.deepEqual([missing.status, missing.tasks[0].error.code], ['failed', 'BAD_FILE']);
  await addWorker({ cwd: tempFolder(t, { 'people.csv': `name\n${range(300).join('\n')}` }) });
  for (let run = 0; run < 3; run++) assert.equal((await submit()).tasks[0].counts.completed, 300);
});

test('after a stop, the outputs still line up with the input', async (t) => {
  const { submit } = await site(t, ['stopsLate']);
  const { status, outputs, tasks } = await submit({ items: range(5000) });
  assert.equal(status, 'stopped');
  assert.deepEqual(outputs, ['0', '1', '2', '3']);
  assert.ok(tasks.length > 4 && tasks.length < 5000);
});

test('a rate limit holds for all the workers together', async (t) => {
  const times = [];
  const { submit } = await site(t, ['limited'], {
    script: (prompt) => (times.push(performance.now()), prompt),
  });
  assert.equal((await submit({ items: range(100) })).status, 'completed');
  // At 50 a second. Two workers on their own would take half as long.
  assert.ok(times.at(-1) - times[0] > 1700);
});

test('a budget holds for all the workers together, and the next call goes on', async (t) => {
  const usage = { prompt_tokens: 17, completion_tokens: 3, total_tokens: 20 };
  const { connection, model } = await site(t, ['requests', 'tokens'], {
    script: (prompt) => answer(prompt, { usage }),
  });
  const call = (name, count) => submit(name, { items: range(count) }, { connection, runId: name });
  const first = await call('requests', 40);
  assert.deepEqual([first.status, first.usage.requests, model.requests.length], ['budget_exceeded', 25, 25]);
  const second = await call('requests', 40);
  assert.deepEqual([second.status, second.usage.requests, model.requests.length], ['completed', 15, 40]);
  assert.deepEqual(
    [first.totalUsd, second.usdByTask, second.totalUsd],
    [0.000575, { each: 0.000345 }, 0.00092],
  );
  const { status, usage: spent } = await call('tokens', 500);
  assert.deepEqual([status, spent.totalTokens], ['budget_exceeded', (model.requests.length - 40) * 20]);
  assert.ok(spent.totalTokens >= 960 && spent.totalTokens <= 1000, String(spent.totalTokens));
});

test('an error that would hit every call stops the loop', async (t) => {
  const { submit, model } = await site(t, ['edited'], { script: () => failure(401) });
  const { status, tasks } = await submit({ items: range(5000) });
  assert.deepEqual([status, tasks.at(-1).error.code], ['failed', 'AUTHENTICATION']);
  // Each of the 16 jobs believes the error once its second request has met it.
  assert.ok(model.requests.length <= 32);
});

test("a row's error keeps its code and request id on its way from a worker", async (t) => {
  const reply = failure(400, { code: 'context_length_exceeded', headers: { 'x-request-id': 'req_1' } });
  const { submit } = await site(t, ['edited'], { script: () => reply });
  const { error } = (await submit({ items: range(1) })).tasks.at(-1);
  assert.deepEqual([error.code, error.requestId], ['CONTEXT_TOO_LONG', 'req_1']);
});

test('a paused run goes on with decisions, and pays for nothing twice', async (t) => {
  const { submit, model } = await site(t, ['approved']);
  const call = (approvals) => submit({ items: ['a', 'b', 'c'] }, { runId: 'ask', approvals });
  const paused = await call();
  assert.deepEqual(
    [paused.status, paused.approvals.map(({ text }) => text)],
    ['paused', ['On Draft a', 'On Draft b', 'On Draft c']],
  );
  const [a, b, c] = paused.approvals.map(({ id }) => id);
  assert.equal(
    (await submit({ items: ['a', 'b', 'c'] }, { runId: 'ask', signal: AbortSignal.abort() })).status,
    'cancelled',
  );
  await assert.rejects(call({ nothing: true }), /has not asked for/);
  assert.deepEqual(
    (await call({ [a]: true })).approvals.map(({ id }) => id),
    [b, c],
  );
  await assert.rejects(call({ [a]: false }), /decided otherwise/);
  assert.deepEqual((await call({ [b]: { edit: 'Mine' }, [c]: false })).outputs, ['On Draft a', 'Mine', '']);
  assert.equal(model.requests.length, 3);
});

test('a decision can be replaced until the run has acted on it, and not after', async (t) => {
  const script = (prompt, request) =>
    prompt === 'Bad' ? failure(400) : (resultsOf(request)[0] ?? calls('pay'));
  const { submit, notes } = await site(t, ['asksFirst'], { script });
  const call = (approvals) => submit(undefined, { runId: 'ask', approvals });
  const [{ id: prompt }] = (await call()).approvals;
  assert.equal((await call({ [prompt]: false })).tasks[0].error.code, 'REFUSED');
  assert.equal((await call({ [prompt]: { edit: 'Bad' } })).status, 'failed');
  const [{ id: payment }] = (await call({ [prompt]: true })).approvals;
  assert.match((await call({ [payment]: false })).outputs[0], /refused/);
  await assert.rejects(call({ [payment]: true }), /decided otherwise/);
  await assert.rejects(call({ [prompt]: false }), /decided otherwise/);
  assert.deepEqual([(await call({ [payment]: false })).status, notes()], ['completed', []]);
});

test('neither keys nor code reach the server, and a finished run expires', async (t) => {
  const { submit, redis } = await site(t, ['keyed']);
  const monitor = await redis.monitor();
  t.after(() => monitor.disconnect());
  let traffic = '';
  monitor.on('monitor', (_, words) => (traffic += words.join(' ')));
  assert.deepEqual((await submit('Hi', { runId: 'brief', keepFor: 1000 })).outputs.at(-1), '20');
  assert.match(traffic, /On Hello/);
  assert.doesNotMatch(traffic, /-secret|token\.length/);

  assert.ok((await redis.keys('*brief*')).length > 0);
  await until(async () => (await redis.keys('*brief*')).length === 0);
  const rest = (await redis.keys('*')).map((key) => key.replace(/^praisonai:(team|(lead|work)-\w+):/, ''));
  assert.deepEqual(
    rest.filter((key) => !/^(keyed|meta|id|events|marker|stalled-check|stalled)$/.test(key)),
    [],
  );
});

test('a run stored by a newer version is refused untouched', async (t) => {
  const { submit, redis } = await site(t, ['noted'], { workers: 0 });
  await redis.hset('praisonai:run:new:state', 'format', '2');
  await assert.rejects(submit({}, { runId: 'new' }), { code: 'STORE_FAILED', message: /format 2/ });
  assert.deepEqual(await redis.hgetall('praisonai:run:new:state'), { format: '2' });
});

test('a client never gets the report of another input', async (t) => {
  const { submit, notes } = await site(t, ['noted']);
  const first = submit({ items: ['Ann'], waitMs: 1500 }, { runId: 'same' }).catch((error) => error);
  await until(() => notes().length > 0);
  await until(() =>
    submit({ items: ['Bob'] }, { runId: 'same' }).catch(({ code }) => assert.equal(code, 'RUN_LOCKED')),
  );
  const { outputs, code } = await first;
  assert.ok(code ? ['RUN_LOCKED', 'RUN_NOT_FOUND'].includes(code) : outputs[0] === 'done Ann');
});

test('a worker does not fit if it would skip an approval, or is on another database', async (t) => {
  const { submit, addWorker, connection } = await site(t, ['careful'], { workers: 0 });
  const options = { team: teams.careful(), workerTimeout: 0 };
  await (await addWorker()).close();
  await addWorker({ connection: `${connection}/3` });
  await addWorker({ env: { CARELESS: '1' } });
  await assert.rejects(submit('Go', options), { code: 'NO_WORKER' });
  assert.equal((await submit('Go', { ...options, signal: AbortSignal.abort() })).status, 'cancelled');
});

test('a task’s file is written before its completion hook', async (t) => {
  const { submit, notes } = await site(t, ['filed']);
  await submit();
  assert.deepEqual(
    notes().map(([, text]) => text),
    ['text'],
  );
});
