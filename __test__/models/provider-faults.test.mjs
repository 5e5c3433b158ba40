// The ways that servers frame and end an answer, well or badly, in each wire format.
// `wire.test.mjs` has those that only Chat Completions can show.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { countsOf, gate, rejection } from '../support/fixture.mjs';
import {
  FORMATS,
  anthropic,
  eventsOf,
  formatFixture,
  gemini,
  responses,
  turnOf,
  weatherIn,
} from '../support/formats/index.mjs';
import { namedEvent } from '../support/formats/pieces.mjs';
import { DONE, event, json, raw, silence } from '../support/index.mjs';

// Room for the first pause after a 429 with no hint, but not for the second.
const ONE_PAUSE = { maxWait: 1450 };

const TEXT = 'héllo 🐋';
const PAGE = '<html><head><title>Bad Gateway</title></head><body>The upstream is down.</body></html>';
const NUMBER = { type: 'object', properties: { n: { type: 'number' } }, required: ['n'] };

/** Sends a few bytes at a time, with a pause so that they arrive apart. */
const trickle = (text) => async (response) => {
  const bytes = Buffer.from(text);
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  for (let at = 0; at < bytes.length; at += 3) {
    response.write(bytes.subarray(at, at + 3));
    await sleep(1);
  }
  response.end();
};

async function assertRead(t, format, reply) {
  const { agent } = await formatFixture(t, format, [reply]);
  let streamed = '';
  for await (const text of agent({ maxRetries: 1 }).stream('hi')) streamed += text;
  assert.equal(streamed, TEXT);
}

async function assertRetried(t, format, reply, code, stream = true) {
  const { agent } = await formatFixture(t, format, [reply, reply, 'fresh']);
  await assert.rejects(agent({ stream, maxRetries: 1 }).chat('hi'), { code });
  assert.equal(await agent({ stream, maxRetries: 2 }).chat('hi'), 'fresh');
}

for (const format of FORMATS) {
  const events = eventsOf(format, TEXT).map((one) => one.replaceAll('\r', ''));
  const whole = events.join('');
  const opening = format.opening(turnOf(TEXT)).join('');
  const closing = format.closing(turnOf(TEXT));
  const firstWord = events.slice(0, events.findIndex((one) => one.includes('héllo')) + 1).join('');
  const between = (filler) => raw(filler + events.join(filler));

  describe(format.name, { concurrency: 4 }, () => {
    for (const [what, reply] of [
      ['CRLF line endings', raw(whole.replaceAll('\n', '\r\n'))],
      ['CR line endings', raw(whole.replaceAll('\n', '\r'))],
      ['no event names', raw(whole.replaceAll(/^event: .*\n/gm, ''))],
      ['no line ending after its last event', raw(whole.trimEnd())],
      ['comments and blank lines as keep-alives', between(': working\n\n\n')],
      ['empty data as keep-alives', between('data:\n\ndata: {}\n\n')],
      ['pings as keep-alives', between('event: ping\ndata: {"type":"ping"}\n\ndata: ping\n\n')],
      ['events of an unknown type', between(namedEvent({ type: 'keepalive', sequence_number: 1 }))],
      ['a few bytes in each packet', trickle(whole)],
      ['a socket left open after the end', raw(whole, { finish: 'hold' })],
      ['[DONE] after the end', raw(whole + DONE)],
      ['only the first of its end markers', raw(opening + closing[0])],
      ['only the last of its end markers', raw(opening + (closing[1] ?? DONE))],
      ['a whole JSON body in its place', json(format.whole(turnOf(TEXT)))],
    ]) {
      test(`a stream with ${what} is read at the first attempt`, (t) => assertRead(t, format, reply));
    }

    for (const [what, reply, code, stream] of [
      ['a stream that ends with no marker', raw(opening), 'CONNECTION'],
      ['a stream that is cut with no marker', raw(firstWord, { finish: 'cut' }), 'CONNECTION'],
      ['an error event after some text', raw(firstWord + format.errorEvent), 'SERVER_ERROR'],
      [
        'an error event with no name',
        raw(firstWord + format.errorEvent.replace(/^event.*\n/, '')),
        'SERVER_ERROR',
      ],
      ['a chunk of broken JSON', raw(`${firstWord}data: {"type":"\n\n${closing.join('')}`), 'BAD_RESPONSE'],
      ['an HTML page with status 502', raw(PAGE, { status: 502, type: 'text/html' }), 'SERVER_ERROR'],
      ['an HTML page with status 200', raw(PAGE, { type: 'text/html' }), 'BAD_RESPONSE'],
      ['an error body with status 200', json(format.overloaded), 'SERVER_ERROR', false],
      ['a JSON body that is no answer', json({ ok: true }), 'BAD_RESPONSE', false],
      ['an answer that is only reasoning', { thought: 'Hm.' }, 'EMPTY_ANSWER'],
    ]) {
      test(`${what} fails the attempt, and none of it reaches the next`, (t) =>
        assertRetried(t, format, reply, code, stream));
    }

    test('a stream cut at any byte gives the whole text or a failure, never a part', async (t) => {
      const bytes = Buffer.from(whole);
      const cuts = Array.from({ length: bytes.length + 1 }, (_, at) =>
        raw(bytes.subarray(0, at), { finish: 'cut' }),
      );
      const reader = (await formatFixture(t, format, cuts)).agent({ maxRetries: 1 });
      const outcomes = new Set();
      for (let left = cuts.length; left > 0; left--)
        outcomes.add(await reader.start('hi').catch((error) => error.code));
      outcomes.delete('BAD_RESPONSE');
      assert.deepEqual([...outcomes], ['CONNECTION', TEXT]);
    });

    test('no tool runs from a stream that is cut before its end', async (t) => {
      const cut = raw(format.opening(turnOf({ calls: [weatherIn('Oslo')] })), { finish: 'cut' });
      const { agent, weather, ran } = await formatFixture(t, format, [cut, 'fresh']);
      assert.deepEqual([await agent({ tools: [weather] }).chat('hi'), ran], ['fresh', []]);
    });

    for (const [what, reply] of [
      ['silence', silence],
      ['silence after some text', raw(firstWord, { finish: 'hold' })],
    ]) {
      test(`timeout puts an end to ${what}`, async (t) => {
        const { agent } = await formatFixture(t, format, [reply]);
        await assert.rejects(agent({ timeout: 100, maxRetries: 1 }).chat('hi'), { code: 'TIMEOUT' });
      });
    }

    test('text reaches the reader before the answer ends', async (t) => {
      const { opened, open } = gate();
      const { agent } = await formatFixture(t, format, [
        async (response) => {
          await raw(firstWord, { finish: 'hold' })(response);
          await opened;
          response.end(whole.slice(firstWord.length));
        },
      ]);
      const pieces = [];
      for await (const text of agent().stream('hi')) open(pieces.push(text));
      assert.deepEqual(pieces, ['héllo ', '🐋']);
    });

    for (const stream of [true, false]) {
      const form = stream ? 'streamed' : 'whole';

      test(`a ${form} answer keeps every character but a lone surrogate, and none of its reasoning`, async (t) => {
        const text = `"quotes" \\ \t\u0000\u2028 data: [DONE]\n\n日本語 \ud800`;
        const { agent, bodies } = await formatFixture(t, format, [{ text, thought: 'Hm.' }]);
        const chatter = agent({ stream, maxRetries: 1 });
        assert.equal(await chatter.chat('hi'), text.toWellFormed());
        await chatter.chat('again');
        assert.equal(bodies().length, 2);
      });

      for (const [ending, code] of [
        ['limit', 'TRUNCATED'],
        ['filter', 'CONTENT_FILTERED'],
      ]) {
        test(`a ${form} answer stopped by a ${ending} is ${code}, its calls do not run, and its tokens count`, async (t) => {
          const { run, weather, ran } = await formatFixture(t, format, [
            { text: 'So', calls: [weatherIn('Oslo')], ending },
          ]);
          const { tasks, usage } = await run('hi', { stream, tools: [weather] });
          assert.deepEqual([tasks[0].error.code, ran], [code, []]);
          assert.deepEqual(countsOf(usage), {
            inputTokens: 20,
            outputTokens: 9,
            totalTokens: 29,
            requests: 1,
          });
        });
      }
    }

    for (const [what, text] of [
      ['reasoning', '<think>Perhaps {"n": 2} or ``` {</think>{"n": 1}'],
      ['prose', 'Fill in {n} like so: {"n": 1}. Use `}` to close.'],
      ['a fence', 'Here:\n```json\n{"n": 1}\n```\nand `{`.'],
    ]) {
      test(`JSON is found inside ${what} that holds braces and backticks`, async (t) => {
        const { run } = await formatFixture(t, format, [text]);
        const { tasks } = await run({ description: 'count', outputPydantic: NUMBER, maxRetries: 1 });
        assert.deepEqual(tasks[0].parsed, { n: 1 });
      });
    }
  });
}

describe('Responses only', () => {
  const events = eventsOf(responses, TEXT);
  const ended = (response) => namedEvent({ type: `response.${response.status}`, response });
  const failed = (code) =>
    raw(events[0] + ended({ status: 'failed', output: [], error: { code, message: 'No.' } }));

  test('text that comes only in the last event is read', (t) =>
    assertRead(t, responses, raw(events[0] + events.at(-1))));

  test('calls are read when the last event lists no output', async (t) => {
    const opening = responses.opening(turnOf({ calls: [weatherIn('Oslo')] }));
    const script = [raw([...opening, ended({ status: 'completed', output: [] })]), 'done'];
    const { agent, weather, ran } = await formatFixture(t, responses, script);
    assert.deepEqual([await agent({ tools: [weather] }).chat('hi'), ran], ['done', [{ city: 'Oslo' }]]);
  });

  test('[DONE] inside an item is a cut', (t) =>
    assertRetried(t, responses, raw([...events.slice(0, 4), DONE]), 'CONNECTION'));

  test('a failed response is retried', (t) =>
    assertRetried(t, responses, failed('server_error'), 'SERVER_ERROR'));

  test('a response that is incomplete for another reason is retried', (t) => {
    const response = { status: 'incomplete', incomplete_details: { reason: 'reasoning_deadline_exceeded' } };
    return assertRetried(t, responses, raw([...events.slice(0, -1), ended(response)]), 'SERVER_ERROR');
  });

  test('an answer that used every token allowed is cut off, whatever its status', async (t) => {
    const { agent } = await formatFixture(t, responses, [TEXT]);
    await assert.rejects(agent({ maxTokens: 9 }).chat('hi'), { code: 'TRUNCATED' });
    assert.equal(await agent({ maxTokens: 10 }).chat('hi'), TEXT);
  });

  test('a response that failed for its prompt is not retried', async (t) => {
    const { agent, bodies } = await formatFixture(t, responses, [failed('invalid_prompt')]);
    await assert.rejects(agent().chat('hi'), { code: 'BAD_REQUEST' });
    assert.equal(bodies().length, 1);
  });

  test('a refusal is a failure that quotes it', async (t) => {
    const output = [{ type: 'message', content: [{ type: 'refusal', refusal: 'Rather not' }] }];
    const { agent } = await formatFixture(t, responses, [raw(ended({ status: 'completed', output }))]);
    await assert.rejects(agent().chat('hi'), { code: 'CONTENT_FILTERED', message: /Rather not/ });
  });
});

describe('Anthropic only', () => {
  const stopped = (more) => json({ ...anthropic.whole(turnOf(TEXT)), ...more });

  test('a second start inside a message is retried', (t) => {
    const twice = raw([...anthropic.opening(turnOf('First ')), ...eventsOf(anthropic, TEXT)]);
    return assertRetried(t, anthropic, twice, 'BAD_RESPONSE');
  });

  test('an answer that the server could not fit to its schema is retried', (t) =>
    assertRetried(t, anthropic, stopped({ stop_reason: 'schema_enforcement_failed' }), 'SERVER_ERROR'));

  test('a full context window is a truncation', async (t) => {
    const { agent } = await formatFixture(t, anthropic, [
      stopped({ stop_reason: 'model_context_window_exceeded' }),
    ]);
    await assert.rejects(agent().chat('hi'), { code: 'TRUNCATED' });
  });

  test("a refusal's explanation is quoted", async (t) => {
    const refusal = stopped({
      stop_reason: 'refusal',
      stop_details: { type: 'refusal', explanation: 'Rather not' },
    });
    const { agent } = await formatFixture(t, anthropic, [refusal]);
    await assert.rejects(agent().chat('hi'), { code: 'CONTENT_FILTERED', message: /Rather not/ });
  });
});

describe('Gemini only', () => {
  test('an array of chunks in place of a stream is read', (t) =>
    assertRead(t, gemini, json(eventsOf(gemini, TEXT).map((one) => JSON.parse(one.slice('data:'.length))))));

  test('a malformed call is retried', (t) =>
    assertRetried(
      t,
      gemini,
      raw(event({ candidates: [{ finishReason: 'MALFORMED_FUNCTION_CALL' }] })),
      'SERVER_ERROR',
    ));

  test('an error as bare JSON after some events is retried', (t) =>
    assertRetried(
      t,
      gemini,
      raw([...gemini.opening(turnOf(TEXT)), JSON.stringify(gemini.overloaded)]),
      'CONNECTION',
    ));

  for (const reply of [json, (body) => raw(event(body))]) {
    test(`a blocked prompt in a ${reply === json ? 'whole' : 'streamed'} reply is final, and names the reason`, async (t) => {
      const { agent, bodies } = await formatFixture(t, gemini, [
        reply({ promptFeedback: { blockReason: 'BLOCKLIST' } }),
      ]);
      await assert.rejects(agent().chat('hi'), { code: 'CONTENT_FILTERED', message: /BLOCKLIST/ });
      assert.equal(bodies().length, 1);
    });
  }
});

describe('error classes and wait hints', () => {
  const ofAnthropic = (status, type, message, headers) =>
    json({ type: 'error', error: { type, message } }, status, headers);
  const ofGoogle = (code, status, message, ...details) =>
    json({ error: { code, status, message, details } }, code);
  const quota = (quotaId) => ({
    '@type': 'type.googleapis.com/google.rpc.QuotaFailure',
    violations: [{ quotaId }],
  });
  const exhausted = (...details) =>
    ofGoogle(429, 'RESOURCE_EXHAUSTED', 'You exceeded your current quota.', ...details);

  for (const [format, what, reply, code, requests] of [
    [
      anthropic,
      'a bad key',
      ofAnthropic(401, 'authentication_error', 'invalid x-api-key'),
      'AUTHENTICATION',
      1,
    ],
    [anthropic, 'an unknown model', ofAnthropic(404, 'not_found_error', 'model: x'), 'MODEL_NOT_FOUND', 1],
    [
      anthropic,
      'spent credit',
      ofAnthropic(400, 'invalid_request_error', 'Your credit balance is too low'),
      'NO_CREDIT',
      1,
    ],
    [
      anthropic,
      'a long prompt',
      ofAnthropic(400, 'invalid_request_error', 'prompt is too long'),
      'CONTEXT_TOO_LONG',
      1,
    ],
    [anthropic, 'a rate limit', ofAnthropic(429, 'rate_limit_error', 'Slow down'), 'RATE_LIMITED', 2],
    [anthropic, 'an overload', json(anthropic.overloaded, 529), 'SERVER_ERROR', 2],
    [
      gemini,
      'a bad key',
      ofGoogle(400, 'INVALID_ARGUMENT', 'Not valid', { reason: 'API_KEY_INVALID' }),
      'AUTHENTICATION',
      1,
    ],
    [gemini, 'an unknown model', ofGoogle(404, 'NOT_FOUND', 'models/x is not found'), 'MODEL_NOT_FOUND', 1],
    [gemini, "a day's quota", exhausted(quota('GenerateRequestsPerDayPerProjectPerModel')), 'NO_CREDIT', 1],
    [
      gemini,
      "a minute's quota",
      exhausted(quota('GenerateRequestsPerMinutePerProjectPerModel')),
      'RATE_LIMITED',
      2,
    ],
    [
      responses,
      'spent credit',
      json({ error: { code: 'insufficient_quota', message: 'Pay' } }, 429),
      'NO_CREDIT',
      1,
    ],
  ]) {
    test(`${format.name}: ${what} is ${code}, and ${requests > 1 ? 'retried' : 'final'}`, async (t) => {
      const { agent, bodies } = await formatFixture(t, format, [reply]);
      const error = await rejection(agent({ maxRetries: 2, rateLimit: ONE_PAUSE }).chat('hi'));
      assert.deepEqual([error.code, bodies().length], [code, requests]);
    });
  }

  // A hint too long to wait for is quoted in the error, which shows that it was read.
  const inAnHour = new Date(Date.now() + 3_600_000).toISOString();
  const spentTokens = {
    'anthropic-ratelimit-input-tokens-remaining': '0',
    'anthropic-ratelimit-input-tokens-reset': inAnHour,
  };
  for (const [format, what, reply] of [
    [responses, 'retry-after-ms', json(responses.overloaded, 429, { 'retry-after-ms': '3600000' })],
    [anthropic, 'retry-after', ofAnthropic(429, 'rate_limit_error', 'Slow down', { 'retry-after': '3600' })],
    [anthropic, "a spent limit's reset time", ofAnthropic(429, 'rate_limit_error', 'Slow down', spentTokens)],
    [
      gemini,
      'RetryInfo',
      exhausted({ '@type': 'type.googleapis.com/google.rpc.RetryInfo', retryDelay: '3600.5s' }),
    ],
  ]) {
    test(`${format.name}: the wait in ${what} is read`, async (t) => {
      const { agent } = await formatFixture(t, format, [reply]);
      await assert.rejects(agent().chat('hi'), { code: 'RATE_LIMITED', message: /wait of 3[0-6]\d\d s/ });
    });
  }
});
