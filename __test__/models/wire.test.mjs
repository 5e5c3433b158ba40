// The ways that Chat Completions servers frame and end an answer, well or badly.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { countsOf, fixture, rejection } from '../support/fixture.mjs';
import { DONE, answer, chunk, completion, event, json, raw, silence } from '../support/index.mjs';

const TEXT = 'héllo 🐋';
const [FIRST, SECOND] = [chunk({ content: 'héllo ' }), chunk({ content: '🐋' })];
const STOP = chunk({}, 'stop');
const STREAM = FIRST + SECOND + STOP + DONE;
const between = (filler) => filler + [FIRST, SECOND, STOP].join(filler) + filler + DONE;
const PAGE = '<html><head><title>Bad Gateway</title></head><body>The upstream is down.</body></html>';

/** Sends one byte at a time, with a pause so that they arrive apart. */
const trickle = (text) => async (response) => {
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  for (const byte of Buffer.from(text)) {
    response.write(Buffer.of(byte));
    await sleep(1);
  }
  response.end();
};

for (const [what, reply] of [
  ['CRLF line endings', raw(STREAM.replaceAll('\n', '\r\n'))],
  ['CR line endings', raw(STREAM.replaceAll('\n', '\r'))],
  ['mixed line endings', raw(FIRST.replace('\n\n', '\r\n\n') + SECOND.replace('\n\n', '\n\r') + STOP + DONE)],
  ['a byte order mark', raw(`\ufeff${STREAM}`)],
  ['no space after the colon', raw(STREAM.replaceAll('data: ', 'data:'))],
  ['one payload on several data lines', raw(STREAM.replaceAll(',"choices"', ',\ndata: "choices"'))],
  ['event, id and retry fields', raw(between('event: message\nid: 1\nretry: 10\n'))],
  ['comments as keep-alives', raw(between(': still working\n\n:\n'))],
  ['blank lines as keep-alives', raw(between('\n\n\n'))],
  ['empty data as keep-alives', raw(between('data:\n\ndata: \n\n'))],
  ['empty objects as keep-alives', raw(between('data: {}\n\n'))],
  [
    'ping events as keep-alives',
    raw(between('event: ping\ndata: {"type":"ping"}\n\nevent: ping\ndata: ping\n\n')),
  ],
  ['comments inside data as keep-alives', raw(between('data: : keep-alive\n\n'))],
  [
    'chunks with no choices or null fields',
    raw(between(event({ choices: [], error: null }) + chunk({ content: null }))),
  ],
  [
    'reasoning in fields of its own',
    raw(between(chunk({ reasoning_content: 'hm' }) + chunk({ reasoning: 'hm' }))),
  ],
  ['text in the chunk that finishes', raw(FIRST + chunk({ content: '🐋' }, 'stop') + DONE)],
  ['a finish reason but no [DONE]', raw(FIRST + SECOND + STOP)],
  ['[DONE] but no finish reason', raw(FIRST + SECOND + DONE)],
  ['no line ending after its last event', raw((FIRST + SECOND + DONE).trimEnd())],
  ['a cut after the finish reason', raw(FIRST + SECOND + STOP, { finish: 'cut' })],
  ['a socket left open after [DONE]', raw(STREAM, { finish: 'hold' })],
  ['a socket left open after the finish reason', raw(FIRST + SECOND + STOP, { finish: 'hold' })],
  ['more text after [DONE]', raw(STREAM + chunk({ content: 'extra' }))],
  ['the wrong content type', raw(STREAM, { type: 'text/plain' })],
  ['a whole JSON body in its place', json(completion(TEXT))],
  ['a whole JSON body labelled as a stream', raw(JSON.stringify(completion(TEXT), null, 2))],
  [
    'a whole JSON body on a socket left open',
    raw(JSON.stringify(completion(TEXT)), { type: 'application/json', finish: 'hold' }),
  ],
  ['a whole JSON body after a comment line', raw([': working\n\n', JSON.stringify(completion(TEXT))])],
  ['a last chunk that repeats the whole message', raw(FIRST + SECOND + event(completion(TEXT)) + DONE)],
  [
    'every byte in a packet of its own',
    trickle(`data: {"choices":[{"delta":{"content":"${TEXT}"}}]}\r\n\r\ndata: [DONE]\r\n\r\n`),
  ],
]) {
  test(`a stream with ${what} is read at the first attempt`, { timeout: 20_000 }, async (t) => {
    const { agent } = await fixture(t, [reply]);
    assert.equal(await agent({ maxRetries: 1 }).chat('hi'), TEXT);
  });
}

for (const [what, reply, codes, stream = true] of [
  ['a stream that ends with neither marker', raw(FIRST), ['CONNECTION', 'BAD_RESPONSE']],
  ['a stream that is cut with neither marker', raw(FIRST, { finish: 'cut' }), ['CONNECTION']],
  [
    'an error event after some text',
    raw(FIRST + event({ error: { message: 'overloaded' } }) + DONE),
    ['SERVER_ERROR'],
  ],
  [
    'an error field before [DONE]',
    raw([`${FIRST}err`, `or: {"message":"boom"}\n\n${DONE}`]),
    ['SERVER_ERROR'],
  ],
  [
    'an error as bare JSON before [DONE]',
    raw(`${FIRST}{"error":{"message":"boom"}}\n\n${DONE}`),
    ['SERVER_ERROR'],
  ],
  [
    'an error object before [DONE]',
    raw(FIRST + event({ object: 'error', message: 'boom' }) + DONE),
    ['SERVER_ERROR'],
  ],
  [
    'an error in a choice before [DONE]',
    raw(FIRST + event({ choices: [{ error: { code: 502 } }] }) + DONE),
    ['SERVER_ERROR'],
  ],
  ['a named error event', raw(`${FIRST}event: error\n${event({ message: 'overloaded' })}`), ['SERVER_ERROR']],
  ['a finish reason of "error"', raw(FIRST + chunk({}, 'error') + DONE), ['SERVER_ERROR']],
  [
    'a chunk of broken JSON',
    raw(`${FIRST}data: {"choices":[{"delta":{"content":"lo\n\n${STOP}${DONE}`),
    ['BAD_RESPONSE'],
  ],
  ['an empty body', raw(''), ['CONNECTION', 'BAD_RESPONSE']],
  ['an HTML page with status 502', raw(PAGE, { status: 502, type: 'text/html' }), ['SERVER_ERROR']],
  ['an HTML page with status 200', raw(PAGE, { type: 'text/html' }), ['BAD_RESPONSE']],
  ['an HTML page in place of a whole answer', raw(PAGE, { type: 'text/html' }), ['BAD_RESPONSE'], false],
  ['an error body with status 200', json({ error: { message: 'overloaded' } }), ['SERVER_ERROR'], false],
  ['a whole answer with no choices', json({ choices: [] }), ['BAD_RESPONSE', 'EMPTY_ANSWER'], false],
  [
    'a whole answer that is cut',
    raw('{"choices":[', { type: 'application/json', finish: 'cut' }),
    ['CONNECTION'],
    false,
  ],
]) {
  test(`${what} fails the attempt, and none of it reaches the next`, async (t) => {
    const { agent } = await fixture(t, [reply, reply, 'fresh']);
    const error = await rejection(agent({ stream, maxRetries: 1 }).chat('hi'));
    assert.ok(codes.includes(error.code), `${error.code}: ${error.message}`);
    assert.equal(await agent({ stream, maxRetries: 2 }).chat('hi'), 'fresh');
  });
}

test('a stream cut at any byte gives the whole text or a failure, never a part', async (t) => {
  const bytes = Buffer.from(STREAM);
  const { agent } = await fixture(t, (length) => raw(bytes.subarray(0, Number(length)), { finish: 'cut' }));
  const reader = agent({ maxRetries: 1 });
  const textEnds = Buffer.byteLength(FIRST + SECOND);
  for (let length = 0; length <= bytes.length; length++) {
    const outcome = await reader.start(String(length)).catch((error) => error.code);
    const allowed = [];
    if (length > textEnds) allowed.push(TEXT);
    if (length < textEnds + STOP.length) allowed.push('CONNECTION', 'BAD_RESPONSE');
    assert.ok(allowed.includes(outcome), `cut at ${length}: ${outcome}`);
  }
});

test('a finish reason on every chunk does not cut a slow stream', async (t) => {
  const slowly = async (response) => {
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    // In all, longer than the second for which a finished answer waits.
    for (const content of '12345678') {
      response.write(chunk({ content }, 'stop'));
      await sleep(200);
    }
    response.end(DONE);
  };
  const { agent } = await fixture(t, [slowly]);
  assert.equal(await agent({ maxRetries: 1 }).chat('hi'), '12345678');
});

test('an error event that is final is not tried again', async (t) => {
  const { server, agent } = await fixture(t, [
    raw(FIRST + event({ error: { code: 'insufficient_quota', message: 'pay' } })),
  ]);
  await assert.rejects(agent().chat('hi'), { code: 'NO_CREDIT' });
  assert.equal(server.requests.length, 1);
});

test("a proxy's HTML page is summed up, not quoted whole", async (t) => {
  const { agent } = await fixture(t, [
    raw(PAGE + '<p>filler</p>'.repeat(1000), { status: 502, type: 'text/html' }),
  ]);
  const error = await rejection(agent({ maxRetries: 1 }).chat('hi'));
  assert.equal(error.status, 502);
  assert.match(error.message, /^[^<]*502[^<]*Bad Gateway[^<]*$/);
});

function endlessKeepAlives(response) {
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  const timer = setInterval(() => response.write(': wait\n\n'), 10);
  response.on('close', () => clearInterval(timer));
}

for (const [what, reply] of [
  ['silence', silence],
  ['silence after some text', raw(FIRST, { finish: 'hold' })],
  ['an endless run of keep-alives', endlessKeepAlives],
]) {
  test(`timeout puts an end to ${what}`, async (t) => {
    const { agent } = await fixture(t, [reply]);
    await assert.rejects(agent({ timeout: 100, maxRetries: 1 }).chat('hi'), {
      code: 'TIMEOUT',
      message: /100 ms/,
    });
  });
}

for (const stream of [true, false]) {
  const form = stream ? 'streamed' : 'whole';

  test(`a ${form} answer keeps every character and reports its usage`, async (t) => {
    const text = `"quotes" \\ \t\u0000\u2028 data: [DONE]\n\n日本語 ${'long'.repeat(100_000)}`;
    const usage = {
      prompt_tokens: 20,
      completion_tokens: 9,
      total_tokens: 29,
      prompt_tokens_details: { cached_tokens: 16 },
    };
    const { agent, team } = await fixture(t, [answer(text, { usage })]);
    const report = await team(['one'], { agents: [agent({ stream })] }).run();
    assert.ok(report.outputs[0] === text);
    assert.deepEqual(countsOf(report.usage), {
      inputTokens: 20,
      outputTokens: 9,
      totalTokens: 29,
      requests: 1,
    });
  });

  test(`a ${form} answer with no usage counts as one request of no tokens`, async (t) => {
    const { agent, team } = await fixture(t, [answer('fine', { usage: null })]);
    const report = await team(['one'], { agents: [agent({ stream })] }).run();
    assert.deepEqual(countsOf(report.usage), {
      inputTokens: 0,
      outputTokens: 0,
      totalTokens: 0,
      requests: 1,
    });
  });

  test(`a lone surrogate in a ${form} answer becomes U+FFFD`, async (t) => {
    const { agent } = await fixture(t, 'a\ud800b');
    assert.equal(await agent({ stream, maxRetries: 1 }).chat('hi'), 'a\ufffdb');
  });

  test(`a ${form} answer cut off by the token limit says so, even when it is empty`, async (t) => {
    const { agent } = await fixture(t, [answer('', { finishReason: 'length' })]);
    await assert.rejects(agent({ stream }).chat('hi'), { code: 'TRUNCATED', message: /maxTokens/ });
  });

  test(`a ${form} refusal is a failure that quotes it`, async (t) => {
    const { agent } = await fixture(t, [answer(null, { message: { refusal: 'I would rather not' } })]);
    await assert.rejects(agent({ stream }).chat('hi'), {
      code: 'CONTENT_FILTERED',
      message: /I would rather not/,
    });
  });
}

test('a finish reason in upper case means the same', async (t) => {
  const { agent } = await fixture(t, (reason) => raw(FIRST + chunk({}, reason) + DONE));
  await assert.rejects(agent().chat('MAX_TOKENS'), { code: 'TRUNCATED' });
  await assert.rejects(agent().chat('SAFETY'), { code: 'CONTENT_FILTERED' });
});

test('a whole answer may start with a byte-order mark', async (t) => {
  const body = JSON.stringify({ choices: [{ message: { content: 'Hi' }, finish_reason: 'stop' }] });
  const { agent } = await fixture(t, [raw(`\uFEFF${body}`)]);
  assert.equal(await agent({ maxRetries: 1 }).chat('hi'), 'Hi');
});
