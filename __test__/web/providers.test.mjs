import assert from 'node:assert/strict';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { Team } from 'praisonai';
import { batchFixture, itemsOf, rowsOf, sizesOf } from '../batches/fixture.mjs';
import { CITY, formatFixture } from '../support/formats/index.mjs';
import { failure, tempFolder } from '../support/index.mjs';
import { A, ANTHROPIC, B, C, CHAT, GEMINI, PROVIDERS, RESPONSES, searched } from './replies.mjs';

const SAID = { text: 'It is so.', found: [C, A, B], cited: [A, B, A, { url: 'javascript:alert(1)' }] };
const TASK = { name: 'ask', description: 'Is it so?', web: true };
const FREE = { input: 0, output: 0 };
const near = (one, other) => assert.ok(Math.abs(one - other) < 1e-9, `${one} is not ${other}`);
const storeOf = (t) => `sqlite:${join(tempFolder(t), 'runs.db')}`;

async function fixture(t, provider, script = [SAID]) {
  const replies = script.map((said) => (typeof said === 'object' ? searched(provider, said) : said));
  const base = await formatFixture(t, provider.format, replies);
  const own = { llm: provider.llm, api: undefined, prices: FREE };
  return {
    ...base,
    agent: (options) => base.agent({ ...own, ...options }),
    run: (task, options, ...rest) => base.run({ ...TASK, ...task }, { ...own, ...options }, ...rest),
  };
}

for (const provider of PROVIDERS) {
  const { name, searches, usdEach } = provider;
  describe(`web in ${name}`, () => {
    for (const stream of [true, false]) {
      test(`a task has its sources, and pays for its searches (stream: ${stream})`, async (t) => {
        const { run, bodies, warnings } = await fixture(t, provider);
        const report = await run({}, { stream });
        const [entry] = report.tasks;
        assert.deepEqual([entry.status, entry.raw, entry.sources], ['completed', SAID.text, [A, B]]);
        assert.ok(provider.asks(bodies()[0]));
        assert.deepEqual([entry.usage.searches, report.usage.searches], [searches, searches]);
        near(report.usd, searches * usdEach);
        assert.deepEqual(warnings, []);
      });
    }

    test('a chat and a stream give their sources, also from the cache', async (t) => {
      const { agent, server } = await fixture(t, provider);
      const [seen, helper] = [[], agent({ web: true, cache: true, prices: { ...FREE, search: 500 } })];
      const options = { onSources: (sources) => seen.push(sources) };
      let text = '';
      for await (const piece of helper.stream('Is it so?', options)) text += piece;
      assert.ok(text.endsWith(SAID.text));
      assert.equal(await helper.chat('Is it so?', options), SAID.text);
      assert.deepEqual(seen, [
        [A, B],
        [A, B],
      ]);
      assert.deepEqual([server.requests.length, helper.getUsage().usd], [1, searches * 0.5]);
    });

    test('a resume has the sources at no cost, and an answer without web is another one', async (t) => {
      const { run, bodies } = await fixture(t, provider);
      const stored = [{ store: storeOf(t) }, { runId: 'job' }];
      const plain = await run(
        { web: undefined },
        { api: provider === RESPONSES ? 'responses' : undefined },
        ...stored,
      );
      assert.equal(plain.tasks[0].sources, undefined);
      await run({}, {}, ...stored);
      const [again] = (await run({}, {}, ...stored)).tasks;
      assert.deepEqual([again.resumed, again.sources, again.usage.searches], [true, [A, B], undefined]);
      assert.equal((await run({ web: false }, { web: true }, ...stored)).tasks[0].resumed, true);
      assert.deepEqual(
        bodies().map((body) => Boolean(provider.asks(body))),
        [false, true],
      );
    });

    test('a budget and a dry run count the searches', async (t) => {
      const { run, server } = await fixture(t, provider);
      const [loop, variables] = [{ loopOver: 'rows' }, { rows: rowsOf(20) }];
      const estimate = await run(loop, {}, { variables }, { dryRun: true });
      near(estimate.usd.high, 20 * usdEach * (provider === CHAT ? 1 : 10));
      assert.match(estimate.tasks[0].unknown.join(), /pages that its searches find/);
      const report = await run(loop, {}, { variables, budget: { usd: 5.5 * searches * usdEach } });
      assert.deepEqual([report.status, server.requests.length], ['budget_exceeded', 5]);
    });

    test('it works with a schema', async (t) => {
      const { run, bodies } = await fixture(t, provider, [{ ...SAID, text: '{"city":"Oslo"}' }]);
      const [entry] = (await run({ outputSchema: CITY })).tasks;
      assert.deepEqual([entry.parsed, entry.sources], [{ city: 'Oslo' }, [A, B]]);
      assert.match(JSON.stringify(bodies()[0]), /city/);
      assert.equal(bodies()[0].output_config, undefined);
    });

    if (provider === CHAT) return;

    test('it works beside tools, and a paused run keeps what was found before the tool', async (t) => {
      const script = [{ found: [C], cited: [C], text: 'First.', call: 'weather' }, failure(400), SAID];
      const { run, weather, ran, bodies } = await fixture(t, provider, script);
      const go = () => run({ tools: [weather] }, {}, { store }, { runId: 'job' });
      const store = storeOf(t);
      assert.equal((await go()).status, 'failed');
      const [entry] = (await go()).tasks;
      assert.deepEqual(entry.sources, provider === RESPONSES ? [A, B] : [C, A, B]);
      assert.deepEqual([ran.length, bodies().length], [1, 3]);
      assert.match(JSON.stringify(bodies()[2]), /web_search_call"|server_tool_use|toolCall/);
      if (provider === GEMINI) assert.equal(bodies()[0].toolConfig.includeServerSideToolInvocations, true);
    });

    test('rows in a batch have sources, and pay for searches in full', async (t) => {
      const script = () => ({ text: SAID.text, body: provider.whole(SAID) });
      const { run, server } = await batchFixture(t, provider.llm.split('/')[1], { rows: rowsOf(4), script });
      const report = await run(true, { agent: { web: true, stream: false, prices: FREE } });
      assert.deepEqual(
        itemsOf(report).map(({ sources }) => sources),
        rowsOf(4).map(() => [A, B]),
      );
      assert.deepEqual(sizesOf(server), [3]);
      assert.ok(server.requests.every(({ body }) => provider.asks(body)));
      near(report.usd, 4 * searches * usdEach);
    });
  });
}

test('maxResults and allowedDomains reach the providers that take them', async (t) => {
  const web = { maxResults: 1, allowedDomains: ['*.A.example'] };
  const [openai, claude] = [await fixture(t, RESPONSES), await fixture(t, ANTHROPIC)];
  for (const { run } of [openai, claude]) assert.deepEqual((await run({ web })).tasks[0].sources, [A]);
  const [{ tools, max_tool_calls, include }] = openai.bodies();
  assert.deepEqual(tools, [{ type: 'web_search', filters: { allowed_domains: ['a.example'] } }]);
  assert.deepEqual([max_tool_calls, include], [1, ['web_search_call.action.sources']]);
  assert.deepEqual(claude.bodies()[0].tools, [
    { type: 'web_search_20250305', name: 'web_search', max_uses: 1, allowed_domains: ['a.example'] },
  ]);
});

test('what a model cannot do is refused before any task of the run calls one', async (t) => {
  const tools = [function web_search() {}];
  for (const [provider, options, why] of [
    [CHAT, { llm: 'ollama/llama3' }, /no search of its own.*web: \{ search \}/],
    [CHAT, { llm: 'gpt-4o', api: 'chat' }, /with this api setting/],
    [
      CHAT,
      { llm: { generateText: () => assert.fail() }, baseUrl: undefined, apiKey: undefined },
      /no search of its own/,
    ],
    [CHAT, { web: { allowedDomains: ['a.example'] } }, /allowedDomains/],
    [CHAT, { tools }, /beside tools/],
    [GEMINI, { web: { allowedDomains: ['a.example'] } }, /allowedDomains/],
    [GEMINI, { web: { maxResults: 3 } }, /maxResults/],
    [GEMINI, { llm: 'gemini-2.5-flash', tools }, /beside tools/],
    [ANTHROPIC, { tools }, /tool named web_search/],
    [RESPONSES, { toolChoice: 'none' }, /forbids the search/],
    [RESPONSES, { fallback: ['ollama/llama3'] }, /llama3 has no search/],
  ]) {
    const { agent, server } = await fixture(t, provider);
    const refused = { code: 'INVALID_OPTION', message: why };
    const searcher = agent({ web: true, ...options });
    const team = new Team({ agents: [agent(), searcher], tasks: ['first', 'second'], verbose: false });
    await assert.rejects(team.start(), refused);
    assert.match((await team.run(undefined, { dryRun: true })).tasks[1].errors[0].message, why);
    await assert.rejects(searcher.chat('Is it so?'), refused);
    assert.equal(server.requests.length, 0);
  }
});

test('Gemini 2 is billed by the request, and gets a schema in its instructions', async (t) => {
  const { run, bodies } = await fixture(t, GEMINI, [{ ...SAID, text: '{}' }]);
  near((await run({ outputSchema: CITY }, { llm: 'gemini-2.5-flash' })).usd, 0.035);
  assert.equal(bodies()[0].generationConfig.responseMimeType, undefined);
});

test('an answer that cites nothing has the pages that were found, and one with no search none', async (t) => {
  const { run } = await fixture(t, ANTHROPIC, [{ text: 'So.', found: [C] }, 'I know that.']);
  assert.deepEqual((await run()).tasks[0].sources, [C]);
  assert.deepEqual((await run()).tasks[0].sources, []);
});

describe('pause_turn', () => {
  const PAUSED = { text: 'So far.', found: [C], cited: [C], pauses: true };

  for (const stream of [true, false]) {
    test(`the turn goes back as it came, and stays out of the history (stream: ${stream})`, async (t) => {
      const { agent, bodies } = await fixture(t, ANTHROPIC, [PAUSED, { pauses: true }, SAID]);
      const helper = agent({ web: true, stream });
      let sources;
      assert.equal(await helper.chat('Is it so?', { onSources: (all) => (sources = all) }), SAID.text);
      assert.deepEqual(bodies()[2].messages.slice(1), [
        { role: 'assistant', content: ANTHROPIC.whole(PAUSED).content },
        { role: 'assistant', content: ANTHROPIC.whole({}).content },
      ]);
      assert.deepEqual([sources, helper.getUsage().searches], [[C, A, B], 6]);
      assert.deepEqual(
        helper.getHistory().map(({ content }) => content),
        ['Is it so?', SAID.text],
      );
    });
  }

  test('a resume does not pay for the paused turn again', async (t) => {
    const { run, bodies } = await fixture(t, ANTHROPIC, [PAUSED, SAID]);
    const store = storeOf(t);
    const go = () => run({}, {}, { store, budget: { requests: 1 } }, { runId: 'job' });
    assert.equal((await go()).status, 'budget_exceeded');
    assert.deepEqual((await go()).tasks[0].sources, [C, A, B]);
    assert.deepEqual(
      bodies().map(({ messages }) => messages.length),
      [1, 2],
    );
  });

  test('in a batch it goes on in the next one', async (t) => {
    const script = ({ body }) => ({
      text: 'x',
      body: ANTHROPIC.whole(body.messages.length > 1 ? SAID : PAUSED),
    });
    const { run, server } = await batchFixture(t, 'claude-haiku-5-5', { rows: rowsOf(4), script });
    const report = await run(true, { agent: { web: true, stream: false } });
    assert.deepEqual(
      itemsOf(report).map(({ sources }) => sources),
      rowsOf(4).map(() => [C, A, B]),
    );
    assert.equal(server.requests.length, 8);
  });

  test('a fallback is not sent half a turn', async (t) => {
    const { run, bodies, server } = await fixture(t, ANTHROPIC, [PAUSED, failure(500), SAID]);
    const fallback = [{ llm: 'claude-sonnet-5-5', baseUrl: server.origin, apiKey: 'key' }];
    assert.equal((await run({}, { fallback, maxRetries: 1 })).status, 'completed');
    assert.deepEqual([bodies()[2].messages.length, ANTHROPIC.asks(bodies()[2])], [1, true]);
  });

  test('a model that never ends is stopped', async (t) => {
    const { run, server } = await fixture(t, ANTHROPIC, [PAUSED]);
    assert.equal((await run({}, { maxToolRounds: 2 })).tasks[0].error.code, 'MAX_ROUNDS');
    assert.equal(server.requests.length, 3);
  });
});

for (const provider of [ANTHROPIC, RESPONSES]) {
  test(`in ${provider.name}, an answer whose searches all failed is a failed attempt`, async (t) => {
    const failed = { text: 'From memory.', error: 'unavailable' };
    const { run } = await fixture(t, provider, [failed, SAID, failed]);
    const [entry] = (await run()).tasks;
    assert.deepEqual([entry.raw, entry.attempts], [SAID.text, 2]);
    const [last] = (await run({ maxRetries: 1 })).tasks;
    assert.deepEqual([last.status, last.sources], ['failed', undefined]);
    assert.match(last.error.message, /web search failed/);
  });
}

test('an answer stands if one of its searches worked', async (t) => {
  const { run } = await fixture(t, ANTHROPIC, [{ ...SAID, error: 'too_many_requests' }]);
  assert.deepEqual(
    (await run()).tasks.map(({ status, attempts }) => [status, attempts]),
    [['completed', 1]],
  );
});

test('an answer that is corrected keeps the sources of the first', async (t) => {
  const { run } = await fixture(t, RESPONSES, [SAID, '{"city":"Oslo"}']);
  assert.deepEqual((await run({ outputSchema: CITY })).tasks[0].sources, [A, B]);
});
