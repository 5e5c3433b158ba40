import assert from 'node:assert/strict';
import { test } from 'node:test';
import { A, ANTHROPIC, B, C, CHAT, PROVIDERS, RESPONSES, searched } from '../web/replies.mjs';
import { YES, fixture, no, planOf } from './fixture.mjs';

const FREE = { input: 0, output: 0 };

/** A text in `script` is a reply with no search, unless the model is one that always searches. */
async function searching(t, provider, script) {
  const reply = (said) => {
    if (typeof said === 'object') return searched(provider, said);
    return provider === CHAT ? searched(CHAT, { text: said, cited: [C] }) : said;
  };
  const made = await fixture(t, script.map(reply), provider.format);
  const own = { llm: provider.llm, api: undefined, prices: FREE, web: true };
  return {
    ...made,
    own,
    offered: () => made.bodies().map((body) => Boolean(provider.asks(body))),
    job: (task, options) => made.job(task, { ...options, agent: { ...own, ...options?.agent } }),
  };
}

for (const provider of PROVIDERS) {
  const always = provider === CHAT;

  test(`${provider.name}: a critic reads the sources and adds none, and a revision's replace the draft's`, async (t) => {
    const script = [{ text: 'first', cited: [A] }, no('Doubtful.'), { text: 'second', cited: [B] }, YES];
    const { job, offered, sent } = await searching(t, provider, script);
    const [{ raw, sources, usage }] = (await job({ reflection: true })).tasks;
    assert.deepEqual([raw, sources, offered()], ['second', [B], [true, always, true, always]]);
    assert.equal(usage.searches, 4);
    assert.ok(sent()[1].includes(A.url));
  });

  test(`${provider.name}: only a plan's steps search, and a resume has their sources`, async (t) => {
    const steps = [A, B].map((page) => ({ text: 'Found.', cited: [page] }));
    const { job, offered, sent } = await searching(t, provider, [planOf('One.', 'Two.'), ...steps, 'Done.']);
    const call = () => job({ planning: true }, { budget: { requests: 2 } });
    assert.equal((await call()).status, 'budget_exceeded');
    const [{ raw, sources }] = (await call()).tasks;
    assert.deepEqual([raw, sources], ['Done.', always ? [A, B, C] : [A, B]]);
    assert.deepEqual(offered(), [always, true, true, always]);
    assert.match(sent()[0], /steps can search the web/);
  });
}

test("a revision that does not search keeps the draft's sources", async (t) => {
  const { job } = await searching(t, ANTHROPIC, [{ text: 'first', cited: [A] }, no('Shorter.'), 'second']);
  assert.deepEqual((await job({ reflection: 'minimal' })).tasks[0].sources, [A]);
});

test('a step goes on from a pause, also after a stop', async (t) => {
  const step = [
    { found: [A], pauses: true },
    { text: 'Found.', cited: [B] },
  ];
  const { job, sent } = await searching(t, ANTHROPIC, [planOf('Look.'), ...step, 'Done.']);
  let report;
  for (let calls = 0; calls < 4; calls++) report = await job({ planning: true }, { budget: { requests: 1 } });
  assert.deepEqual([report.outputs, report.tasks[0].sources, sent().length], [['Done.'], [B], 4]);
  assert.deepEqual(
    sent().map((body) => body.includes('server_tool_use')),
    [false, false, true, false],
  );
});

test('a critic may be a model that cannot search', async (t) => {
  const critic = await fixture(t, [YES]);
  const { job } = await searching(t, ANTHROPIC, [{ text: 'first', cited: [A] }]);
  const llm = { llm: 'small', baseUrl: `${critic.server.origin}/v1` };
  const [{ raw, sources }] = (await job({ reflection: { llm } })).tasks;
  assert.deepEqual([raw, sources], ['first', [A]]);
});

test('a budget and a dry run allow for searches only in the stages that make them', async (t) => {
  const { job, run, own } = await searching(t, RESPONSES, [{ text: 'first', cited: [A] }, YES]);
  const web = { maxResults: 2 };
  assert.equal((await job({ reflection: true, web }, { budget: { usd: 0.025 } })).status, 'completed');
  const cents = async (task) => {
    const report = await run({ description: 'Write.', web, ...task }, own, {}, { dryRun: true });
    return Math.round(report.tasks[0].usd.high * 100);
  };
  assert.equal(await cents({ reflection: { rounds: 2 } }), 6);
  assert.equal(await cents({ planning: { maxSteps: 4 }, reflection: true }), 8);
});

for (const autonomy of ['suggest', 'auto_edit']) {
  test(`a provider's search is refused under '${autonomy}', which could not hold it back`, async (t) => {
    const { agent, job, own, sent } = await searching(t, ANTHROPIC, ['unused']);
    const refusal = { code: 'INVALID_OPTION', message: new RegExp(`web: .*'${autonomy}'`) };
    await assert.rejects(job({ autonomy }), refusal);
    await assert.rejects(agent({ ...own, autonomy }).chat('Look.'), refusal);
    await assert.rejects(agent({ autonomy, handoffs: [agent(own)] }).chat('Look.'), refusal);
    assert.deepEqual(sent(), []);
  });
}

test("your own search is suggested or waits, and 'auto_edit' needs a runId for that", async (t) => {
  const calls = [{ id: 'one', name: 'web_search', arguments: '{"query":"x"}' }];
  const { job, run, sent } = await fixture(t, [{ calls }]);
  const web = { search: () => assert.fail('It searched.') };
  await assert.rejects(run({ description: 'Look.', web, autonomy: 'auto_edit' }), /needs a runId/);
  assert.deepEqual(sent(), []);
  assert.equal((await job({ web, autonomy: 'suggest' })).tasks[0].error.code, 'CALLS_SUGGESTED');
  assert.equal((await job({ web, autonomy: 'auto_edit' })).approvals[0].tool, 'web_search');
});
