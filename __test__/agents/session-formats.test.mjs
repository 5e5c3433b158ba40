import assert from 'node:assert/strict';
import { test } from 'node:test';
import { tool } from 'praisonai';
import { FORMATS, anthropic, chat, formatFixture, gemini, responses } from '../support/formats/index.mjs';
import { json } from '../support/index.mjs';
import { collect } from '../support/tool-calls.mjs';

/** How each provider says that a request is too long. */
const TOO_LONG = new Map([
  [chat, { code: 'context_length_exceeded', message: "This model's maximum context length is 1000 tokens." }],
  [responses, { code: 'context_length_exceeded', message: 'Your input exceeds the context window.' }],
  [anthropic, { type: 'invalid_request_error', message: 'prompt is too long: 1100 tokens > 1000 maximum' }],
  [
    gemini,
    {
      code: 400,
      status: 'INVALID_ARGUMENT',
      message: 'The input token count (1100) exceeds the maximum number of tokens allowed (1000).',
    },
  ],
]);

for (const format of FORMATS) {
  test(`${format.name}: two users' streams have their own events, context and history`, async (t) => {
    const { agent, bodies } = await formatFixture(t, format, (body) =>
      format.resultsOf(body).length > 0 ? 'Done.' : { calls: [{ id: 'one', name: 'who', arguments: '{}' }] },
    );
    const who = tool({ name: 'who', parameters: { type: 'object' }, execute: (_, { context }) => context });
    const one = agent({ tools: [who] });
    const say = (name) =>
      collect(one.stream(`I am ${name}.`, { sessionId: name, context: `${name}'s file`, events: true }));
    for (const [at, events] of (await Promise.all(['Ann', 'Bob'].map(say))).entries()) {
      const [call, result, ...rest] = events;
      assert.deepEqual([call.tool, result.text], ['who', ["Ann's file", "Bob's file"][at]]);
      assert.equal(rest.pop().usage.requests, 2);
      assert.equal(rest.map(({ text }) => text).join(''), 'Done.');
    }
    await one.chat('Again.', { sessionId: 'Bob' });
    assert.deepEqual(JSON.stringify(bodies().at(-1)).match(/Ann|Bob/g), ['Bob', 'Bob']);
  });

  for (const summarizeHistory of [false, true]) {
    test(`${format.name}: a chat goes on past the window (summaries: ${summarizeHistory})`, async (t) => {
      const { agent, bodies } = await formatFixture(t, format, (body) => {
        const text = JSON.stringify(body);
        if (text.length > 4000) return json({ error: TOO_LONG.get(format) }, 400);
        return text.includes('You write notes') ? 'A summary.' : 'ok';
      });
      const one = agent({ summarizeHistory, maxRetries: 1 });
      for (let at = 0; at < 14; at++) await one.chat(`q${at} ${'word '.repeat(80)}`, { sessionId: 'ann' });
      const last = JSON.stringify(bodies().at(-1));
      assert.deepEqual(
        ['q0 ', 'q12 ', 'A summary.'].map((text) => last.includes(text)),
        [false, true, summarizeHistory],
      );
      assert.equal(one.getHistory({ sessionId: 'ann' }).length, 28);
    });
  }
}
