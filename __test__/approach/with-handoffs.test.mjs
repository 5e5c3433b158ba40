import assert from 'node:assert/strict';
import { test } from 'node:test';
import { guardrail, handoffFilters } from 'praisonai';
import { fixture } from '../support/fixture.mjs';
import { calls, toolNamesOf } from '../support/tool-calls.mjs';
import { no, planOf } from './fixture.mjs';

/** The first agent hands off whenever it may. */
function staged(prompt, request) {
  if (prompt.includes('Write a plan')) return planOf('One.');
  if (prompt.includes('strict critic')) return no('Again.');
  return toolNamesOf(request)?.includes('transfer_to_other') ? calls('transfer_to_other') : 'ok';
}

const toTarget = (server) => server.requests.filter(({ text }) => text.includes('You take over.'));
const isTargets = ({ body }) => body.messages[0].content.includes('You take over.');

for (const [option, handoffs] of [
  [{ planning: true }, 1],
  [{ reflection: 'minimal' }, 2],
]) {
  const [name] = Object.keys(option);

  test(`with ${name}, a handoff's condition is asked about the user's prompt`, async (t) => {
    const { agent, server } = await fixture(t, staged);
    const other = agent({ name: 'other', instructions: 'You take over.' });
    const condition = handoffFilters.topic(['refund', 'step', 'review']);
    const desk = agent({ ...option, handoffs: [{ agent: other, condition }] });
    await desk.start('Hello.');
    assert.deepEqual(toTarget(server), []);
    await desk.start('A refund, please.');
    assert.equal(server.requests.filter(isTargets).length, handoffs);
  });

  test(`with ${name}, a target screens the prompt, and is not told what the first agent recalled`, async (t) => {
    const { agent, server } = await fixture(t, staged);
    const check = (text) => ({ status: 'failed', modifiedContent: text.replace('4242', '****') });
    const hide = guardrail({ name: 'hide', onFail: 'modify', check });
    const other = agent({ name: 'other', instructions: 'You take over.', guardrails: { input: [hide] } });
    await agent({ ...option, knowledge: 'The safe is in the attic.', handoffs: [other] }).chat('Card 4242.');
    assert.deepEqual(
      server.requests.filter(isTargets).map(({ text }) => text.match(/4242|\*{4}|attic/g)),
      Array.from({ length: handoffs }, () => ['****']),
    );
  });
}

test("a target's summary is paid for once, and is one session's", async (t) => {
  const { agent, server } = await fixture(t, (prompt, request) => {
    if (prompt.includes('Write notes')) return `Notes on ${prompt.match(/ann|bob/)[0]}.`;
    return prompt.startsWith('Pass') ? staged(prompt, request) : 'ok';
  });
  const options = { instructions: 'You take over.', summarizeHistory: true, maxHistoryTokens: 600 };
  const desk = agent({ handoffs: [agent({ name: 'other', ...options })] });
  for (const sessionId of ['ann', 'bob']) {
    for (let at = 0; at < 8; at++) await desk.chat(`${sessionId} ${at} ${'word '.repeat(80)}`, { sessionId });
    for (let at = 0; at < 3; at++) await desk.chat('Pass me on.', { sessionId });
  }
  assert.equal(server.prompts().filter((prompt) => prompt.includes('Write notes')).length, 2);
  assert.deepEqual(
    server.requests.filter(isTargets).map(({ text }) => text.match(/Notes on (ann|bob)/)[1]),
    ['ann', 'ann', 'ann', 'bob', 'bob', 'bob'],
  );
});
