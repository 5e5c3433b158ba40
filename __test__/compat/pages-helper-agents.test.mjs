// The pages on judging guardrails, routers, and the agents that rewrite a prompt or a query.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  builtinGuardrails,
  createLLMGuardrail,
  createPromptExpanderAgent,
  createQueryRewriterAgent,
  createRouter,
  GuardrailManager,
  LLMGuardrail,
  routeConditions,
  Router,
} from 'praisonai';
import { fixture } from '../support/fixture.mjs';
import { failure, modelServer } from '../support/index.mjs';

const grade = (score) => JSON.stringify({ reason: 'curt', score });
const judge = ({ baseUrl }, options) =>
  createLLMGuardrail({ name: 'tone', criteria: 'It is warm', llmConfig: { baseUrl }, ...options });

test('criteria are scored against the threshold', async (t) => {
  const server = await modelServer(t, grade(0.6));
  const { status, score, reasoning } = await judge(server).check('No.');
  assert.deepEqual([status, score, reasoning], ['failed', 0.6, 'curt']);
  assert.equal((await judge(server, { threshold: 0.6 }).check('No.')).status, 'passed');
  assert.match(server.requests[0].body.messages[0].content, /It is warm/);
  assert.throws(() => new LLMGuardrail({ name: 'a', instructions: 'b', threshold: 0.5 }), /is for criteria/);
});

test("a low score blocks an agent's prompt, and a judge that fails passes nothing", async (t) => {
  const { agent, server } = await fixture(t, [grade(0.1), failure(400)]);
  await assert.rejects(agent({ guardrails: { input: judge(server) } }).chat('No.'), {
    code: 'INPUT_BLOCKED',
  });
  await assert.rejects(judge(server).check('No.'), /failure 400/);
});

test('runAll() runs every guardrail, each on the text that the one before left', async () => {
  const manager = new GuardrailManager()
    .add({ name: 'trim', check: (text) => ({ status: 'passed', modifiedContent: text.trim() }) })
    .add(builtinGuardrails.maxLength(3))
    .add({ name: 'grumble', onFail: 'warn', check: () => false });
  const { passed, content, results } = await manager.runAll(' tea ');
  assert.deepEqual([passed, content], [true, 'tea']);
  assert.deepEqual(
    results.map(({ result }) => result.status),
    ['passed', 'passed', 'failed'],
  );
  const blocked = await manager.runAll('toast');
  assert.deepEqual([blocked.passed, blocked.results.length], [false, 3]);
});

async function desks(t) {
  const { agent } = await fixture(t, (prompt, { body }) => body.messages[0].content);
  return ['shop', 'repairs', 'front'].map((name) => agent({ name, instructions: name }));
}

test("a router takes routes by name, and its chat() is a turn of the agent's", async (t) => {
  const [shop, repairs] = await desks(t);
  const router = new Router({
    sales: { agent: shop, keywords: ['buy'] },
    faults: { agent: repairs, pattern: /E\d+/g },
  });
  assert.equal(await router.chat('BUY one', { sessionId: 'ann' }), 'shop');
  assert.deepEqual([await router.chat('E12'), await router.chat('E12')], ['repairs', 'repairs']);
  assert.deepEqual(
    [shop.getHistory(), shop.getHistory({ sessionId: 'ann' }), repairs.getHistory()].map(
      ({ length }) => length,
    ),
    [0, 2, 4],
  );
  await assert.rejects(router.chat('hello'), { code: 'INVALID_OUTPUT' });
});

test('a RouterAgent tries the highest priority first, and says who answered', async (t) => {
  const [shop, repairs, front] = await desks(t);
  const { and, or, keywords, metadata, pattern, always } = routeConditions;
  const router = createRouter({
    routes: [{ agent: shop, condition: or(keywords(['kettle']), pattern(/pot/)) }],
  });
  router.addRoute({
    agent: repairs,
    priority: 5,
    condition: and(keywords(['kettle']), metadata('owner', true)),
  });
  assert.deepEqual(await router.route('a kettle'), { agent: shop, response: 'shop' });
  assert.equal((await router.route('a kettle', { metadata: { owner: true } })).agent, repairs);
  assert.equal(await router.route('hello'), null);
  assert.equal((await router.addRoute({ agent: front, condition: always() }).route('hello')).agent, front);
});

test("an expander asks by its strategy, and gives the model's words", async (t) => {
  const said = { expanded: 'Brew green tea at 80 degrees', additions: ['heat'] };
  const server = await modelServer(t, JSON.stringify(said));
  const expander = createPromptExpanderAgent({ baseUrl: server.baseUrl });
  assert.deepEqual(await expander.expand('Brew {{it}}', 'examples'), {
    original: 'Brew {{it}}',
    strategy: 'examples',
    ...said,
  });
  assert.match(server.prompts()[0], /concrete examples[^]*Brew \{\{it\}\}/);
  assert.equal((await expander.expand('Why brew?')).strategy, 'context');
  await assert.rejects(expander.expand('Brew', 'longer'), /strategy must be one of/);
});

test('a rewriter takes no answer by another strategy than the one asked for', async (t) => {
  const said = (strategy) => ({ strategy, rewritten: ['tea', 'jam'], confidence: 0.4 });
  const server = await modelServer(
    t,
    [said('expand'), said('decompose')].map((one) => JSON.stringify(one)),
  );
  const rewriter = createQueryRewriterAgent({ baseUrl: server.baseUrl, defaultStrategy: 'decompose' });
  assert.deepEqual(await rewriter.rewrite('tea and jam'), { original: 'tea and jam', ...said('decompose') });
});
