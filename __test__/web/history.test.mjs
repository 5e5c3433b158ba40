import assert from 'node:assert/strict';
import { test } from 'node:test';
import { formatFixture } from '../support/formats/index.mjs';
import { A, ANTHROPIC, RESPONSES, searched } from './replies.mjs';

/** About 100 tokens. */
const message = (label) => `${label} ${'word '.repeat(80)}`;

/** Has `turns` chats with an agent that searches, and gives the bodies of its requests. */
async function talk(t, provider, turns, options, reply) {
  const { agent, bodies } = await formatFixture(t, provider.format, reply);
  const one = agent({ llm: provider.llm, api: undefined, web: true, ...options });
  for (let at = 0; at < turns; at++) await one.chat(message(`q${at}`));
  return bodies();
}

for (const provider of [RESPONSES, ANTHROPIC]) {
  test(`in ${provider.name}, a summary of the history makes no search`, async (t) => {
    const options = { summarizeHistory: true, maxHistoryTokens: 400 };
    const bodies = await talk(t, provider, 6, options, ['ok']);
    const summaries = bodies.filter((body) => JSON.stringify(body).includes('You write notes'));
    assert.ok(summaries.length > 0);
    for (const body of bodies) assert.equal(Boolean(provider.asks(body)), !summaries.includes(body));
  });
}

test('the pages that a search reads are not taken for history', async (t) => {
  const usage = { input_tokens: 3000, output_tokens: 9 };
  const reading = { ...RESPONSES, whole: (said) => ({ ...RESPONSES.whole(said), usage }) };
  const bodies = await talk(t, RESPONSES, 10, { maxHistoryTokens: 2500 }, [
    searched(reading, { text: 'ok' }),
  ]);
  assert.ok(bodies.every((body) => JSON.stringify(body).includes('q0 ')));
});

test('the pages that Claude found for an earlier turn are not sent again', async (t) => {
  const bodies = await talk(t, ANTHROPIC, 2, {}, [searched(ANTHROPIC, { text: 'ok', found: [A] })]);
  assert.deepEqual(bodies[1].messages[1], { role: 'assistant', content: 'ok' });
});
