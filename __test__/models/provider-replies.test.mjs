// Replies whose answer is not whole, not where it belongs, or not an answer.

import assert from 'node:assert/strict';
import { writeFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { createOpenAI as createOpenAIv2 } from 'ai-sdk-openai-v2';
import { Agent, tool } from 'praisonai';
import { recordedModel } from 'praisonai/testing';
import { SDK_FORMATS, sdkAnthropic, sdkChat, sdkResponses } from '../support/formats/ai-sdk.mjs';
import {
  CITY,
  FORMATS,
  anthropic,
  chat,
  edited,
  formatFixture,
  gemini,
  responses,
  weatherIn,
} from '../support/formats/index.mjs';
import { DONE, answer, chunk, raw, tempFolder } from '../support/index.mjs';
import { countsOf } from '../support/fixture.mjs';

const ALL = [...FORMATS, ...SDK_FORMATS];
const NUMBER = { type: 'object', properties: { n: { type: 'number' } }, required: ['n'] };

async function piecesOf(stream) {
  const pieces = [];
  for await (const piece of stream) pieces.push(piece);
  return pieces;
}

for (const format of [responses, sdkResponses]) {
  describe(`${format.name}: commentary`, () => {
    const said = { commentary: 'Checking.', text: 'billing' };

    test('is no part of the answer, and goes back with its phase', async (t) => {
      const { agent, bodies } = await formatFixture(t, format, [said]);
      assert.equal(await agent({ stream: false }).chat('go'), 'billing');
      const helper = agent();
      assert.deepEqual(await piecesOf(helper.stream('go')), ['billing']);
      for (const prompt of ['go', 'again']) assert.equal(await helper.chat(prompt), 'billing');
      assert.deepEqual(
        bodies()[3].input.flatMap(({ phase }) => phase ?? []),
        ['commentary', 'final_answer'],
      );
    });

    test('needs no phase beside a final answer', async (t) => {
      const bare = edited(format, said, (reply) => reply.replaceAll('"phase":"commentary",', ''));
      const { agent } = await formatFixture(t, format, [bare]);
      for (const stream of [true, false]) assert.equal(await agent({ stream }).chat('go'), 'billing');
    });

    test('may be incomplete in a completed response, unlike the answer', async (t) => {
      const cut = (phase) =>
        edited(format, said, (reply) =>
          reply.replaceAll(`"completed","phase":"${phase}"`, `"incomplete","phase":"${phase}"`),
        );
      for (const stream of [true, false]) {
        const { agent } = await formatFixture(t, format, [cut('commentary'), cut('final_answer')]);
        const helper = agent({ stream, maxRetries: 1 });
        assert.equal(await helper.chat('go'), 'billing');
        await assert.rejects(helper.chat('again'), { code: 'SERVER_ERROR', message: /incomplete/ });
      }
    });

    test('alone is no answer', async (t) => {
      const { agent } = await formatFixture(t, format, [{ commentary: 'Checking.' }]);
      await assert.rejects(agent({ maxRetries: 1 }).chat('go'), { code: 'EMPTY_ANSWER' });
    });

    test('is left out when its phase comes only after its text', async (t) => {
      const late = edited(format, said, (reply) => reply.replace('"phase":"commentary",', ''));
      const { agent } = await formatFixture(t, format, [late]);
      assert.equal(await agent().chat('go'), 'billing');
    });
  });
}

describe('finish reasons', () => {
  const endingIn = (format, reason) =>
    edited(format, 'The first hal', (reply) => reply.replace(/"(stop|end_turn|STOP)"/, `"${reason}"`));

  for (const format of [chat, anthropic, gemini, sdkChat, sdkAnthropic]) {
    for (const [reason, code, requests] of [
      ['network_error', 'SERVER_ERROR', 2],
      ['never_heard_of', 'SERVER_ERROR', 2],
      ['pause_turn', 'SERVER_ERROR', 2],
      ['sensitive', 'CONTENT_FILTERED', 1],
      ['guardrail_intervened', 'CONTENT_FILTERED', 1],
      ['CONTINUATION', 'TRUNCATED', 1],
    ]) {
      test(`${format.name}: ${reason} fails with ${code}`, async (t) => {
        for (const stream of [true, false]) {
          const { agent, bodies } = await formatFixture(t, format, [endingIn(format, reason)]);
          await assert.rejects(agent({ stream, maxRetries: 2 }).chat('go'), { code });
          assert.equal(bodies().length, requests);
        }
      });
    }

    test(`${format.name}: other servers' words for a whole answer pass`, async (t) => {
      const reasons = ['eos', 'eos_token', 'end', 'COMPLETE', 'stop_sequence'];
      const { agent } = await formatFixture(
        t,
        format,
        reasons.map((reason) => endingIn(format, reason)),
      );
      for (const reason of reasons)
        assert.equal(await agent({ maxRetries: 1 }).chat(reason), 'The first hal');
    });
  }

  test("a gateway's stop does not hide the provider's own reason", async (t) => {
    const native = (reason) =>
      edited(chat, 'Half', (reply) => reply.replace('"stop"', `"stop","native_finish_reason":"${reason}"`));
    const { agent } = await formatFixture(t, chat, [native('MAX_TOKENS'), native('its_own_word')]);
    await assert.rejects(agent().chat('go'), { code: 'TRUNCATED' });
    assert.equal(await agent().chat('go'), 'Half');
  });

  test('a Gemini answer with a continuation token and no reason is unfinished', async (t) => {
    const cut = edited(gemini, 'Half', (reply) => reply.replace('"finishReason"', '"continuationToken"'));
    const { agent } = await formatFixture(t, gemini, [cut]);
    await assert.rejects(agent({ stream: false }).chat('go'), { code: 'TRUNCATED' });
  });

  test('a reason that specification v2 of the AI SDK calls unknown is read from the body', async (t) => {
    const { agent, server } = await formatFixture(t, chat, [endingIn(chat, 'network_error')]);
    const llm = createOpenAIv2({ apiKey: 'key', baseURL: server.origin }).chat('gpt-4o');
    const helper = agent({ llm, baseUrl: undefined, stream: false, maxRetries: 1 });
    await assert.rejects(helper.chat('go'), { code: 'SERVER_ERROR', message: /network_error/ });
  });

  test("a model object's reason is read too, and unknown stands for none", async () => {
    const ask = (finishReason) => {
      const llm = { generateText: () => ({ text: 'Half', finishReason }) };
      return new Agent({ llm, verbose: false, maxRetries: 1 }).chat('go');
    };
    await assert.rejects(ask('network_error'), { code: 'SERVER_ERROR' });
    assert.equal(await ask('unknown'), 'Half');
  });
});

for (const format of ALL) {
  describe(format.name, () => {
    test('a character that is split between deltas is whole in text, reasoning and arguments', async (t) => {
      // The servers split text at spaces, and arguments every five characters.
      const halves = (reply) =>
        reply
          .replaceAll(/"(content|text|delta|thinking|reasoning)":"<([^"]*) "/g, '"$1":"$2\\ud83d"')
          .replaceAll(/"(content|text|delta|thinking|reasoning)":">/g, '"$1":"\\udc0b')
          .replaceAll('<a >b', 'a🐋b')
          .replaceAll('^', '\\ud83d')
          .replaceAll('$', '\\udc0b');
      const calls = [{ id: 'c1', name: 'weather', arguments: '{"city":"^$"}' }];
      const { agent, weather, ran, bodies } = await formatFixture(t, format, [
        edited(format, { thought: '<a >b', calls }, halves),
        edited(format, '<a >b', halves),
      ]);
      assert.equal((await piecesOf(agent({ tools: [weather] }).stream('go'))).join(''), 'a🐋b');
      assert.deepEqual(ran, [{ city: '🐋' }]);
      if (format !== sdkChat) assert.match(JSON.stringify(bodies()[1]), /a🐋b/);
    });

    for (const stream of [true, false]) {
      const form = stream ? 'streamed' : 'whole';

      test(`a ${form} call that is written as text is run, and goes back as a call`, async (t) => {
        const { agent, weather, ran, bodies } = await formatFixture(t, format, [
          '{"name": "weather", "parameters": {"city": "Oslo"}}',
          'It is sunny.',
        ]);
        const pieces = await piecesOf(agent({ stream, tools: [weather] }).stream('go'));
        assert.deepEqual([pieces.join(''), ran], ['It is sunny.', [{ city: 'Oslo' }]]);
        assert.deepEqual(format.callsOf(bodies()[1])[0][1], { city: 'Oslo' });
        assert.equal(format.resultsOf(bodies()[1])[0][1], 'Sunny in Oslo');
      });

      test(`a ${form} answer is kept when its token counts are negative or fractions`, async (t) => {
        const odd = edited(format, 'fine', (reply) =>
          reply
            .replaceAll(/("(completion_tokens|output_tokens|total_tokens|\w+sTokenCount)":)\d+/g, '$1-1')
            .replaceAll(/("(prompt_tokens|input_tokens|promptTokenCount)":\d+)/g, '$1.0'),
        );
        const { tasks, usage } = await (await formatFixture(t, format, [odd])).run('go', { stream });
        assert.deepEqual(
          [tasks[0].raw, countsOf(usage)],
          ['fine', { inputTokens: 20, outputTokens: 0, totalTokens: 20, requests: 1 }],
        );
      });

      if (format === sdkChat) continue;
      test(`${form} JSON that came only as reasoning is the answer, and a draft among thoughts is not`, async (t) => {
        const { run } = await formatFixture(t, format, [
          { thought: 'Maybe {"n": 1}' },
          { thought: '{"n": 2}' },
        ]);
        const { tasks } = await run({ description: 'count', outputPydantic: NUMBER }, { stream });
        assert.deepEqual([tasks[0].parsed, tasks[0].attempts], [{ n: 2 }, 2]);
      });
    }

    test("a blank turn after a tool's result is answered with a request to go on", async (t) => {
      const { agent, weather, ran, bodies } = await formatFixture(t, format, (body) => {
        if (format.resultsOf(body).length === 0) return { calls: [weatherIn('Oslo')] };
        return JSON.stringify(body).includes('was empty') ? 'It is sunny.' : '';
      });
      const helper = agent({ tools: [weather] });
      assert.deepEqual([await helper.chat('go'), ran.length, bodies().length], ['It is sunny.', 1, 3]);
      assert.doesNotMatch(JSON.stringify(helper.getHistory()), /empty/);
    });

    test('a prompt that the server cut fails, once, and its tokens are counted', async (t) => {
      const counted = edited(format, 'A summary.', (reply) =>
        reply
          .replaceAll(/("(prompt_tokens|input_tokens|promptTokenCount)":)20/g, '$12050')
          .replaceAll('"input_tokens":3', '"input_tokens":2033'),
      );
      const { run } = await formatFixture(t, format, [counted]);
      const { tasks, usage } = await run('the quick brown fox '.repeat(6350));
      assert.equal(tasks[0].error.code, 'CONTEXT_TOO_LONG');
      assert.match(tasks[0].error.message, /only 2050 tokens.*OLLAMA_CONTEXT_LENGTH/);
      assert.deepEqual([usage.inputTokens, usage.requests], [2050, 1]);
      assert.equal((await run('the quick brown fox '.repeat(500))).tasks[0].raw, 'A summary.');
    });

    test('arguments go on digit for digit', async (t) => {
      // Within one delta.
      const exact = (reply) => reply.replaceAll('777', '9100000000000000123');
      const calls = [{ id: 'c1', name: 'missing', arguments: '{"a":777}' }];
      const { agent, weather, server } = await formatFixture(t, format, [
        edited(format, { calls }, exact),
        'ok',
      ]);
      await agent({ tools: [weather], stream: format === sdkAnthropic }).chat('go');
      assert.match(server.requests[1].text, /9100000000000000123/);
    });
  });
}

describe('calls that are written as text', () => {
  const OSLO = '{"name": "weather", "arguments": {"city": "Oslo"}}';
  const outcomeOf = async (t, text, options) => {
    const { agent, weather, ran } = await formatFixture(t, chat, [text, 'done']);
    return [await agent({ tools: [weather], ...options }).chat('go'), ran.map(({ city }) => city)];
  };

  for (const [text, ...cities] of [
    [`\`\`\`json\n${OSLO}\n\`\`\``, 'Oslo'],
    [`[${OSLO}, ${OSLO.replace('Oslo', 'Rome')}]`, 'Oslo', 'Rome'],
    [`Let me look.\n<tool_call>\n${OSLO}\n</tool_call>\n<tool_call>${OSLO}`, 'Oslo', 'Oslo'],
    [`<think>Hm {}</think>\n${OSLO}`, 'Oslo'],
    [`<|python_tag|>${OSLO}`, 'Oslo'],
    [`<tools>\n${OSLO}\n</tools>`, 'Oslo'],
    [`I will use <tool_call> tags.\n<tool_call>${OSLO}</tool_call>`, 'Oslo'],
    ['[TOOL_CALLS]weather[ARGS]{"city": "Oslo"}', 'Oslo'],
    ['<function=weather>{"city": "Oslo"}</function>', 'Oslo'],
    [
      '<tool_call>\n<function=weather>\n<parameter=city>\n1900\n</parameter>\n</function>\n</tool_call>',
      '1900',
    ],
    ['{"type":"function","function":{"name":"weather","arguments":"{\\"city\\":\\"Oslo\\"}"}}', 'Oslo'],
    // These cannot be read, and are asked for again.
    ['{"name": "weather", "parameters": {"city": "Oslo"'],
    ['<tool_call>{"name": weather}</tool_call>'],
    ['<tool_call>weather city=Oslo'],
  ]) {
    test(`${JSON.stringify(text)} is no answer`, async (t) => {
      assert.deepEqual(await outcomeOf(t, text), ['done', cities]);
    });
  }

  for (const text of [
    `You could send ${OSLO}.`,
    `A call looks like this:\n\`\`\`\n<tool_call>${OSLO}</tool_call>\n\`\`\``,
    'Qwen writes <tool_call> first.',
    '<tool_call> is the tag that Qwen writes.',
    '<kit>\n  <tools>\n    <tool>Hammer</tool>\n  </tools>\n</kit>',
    '{"log": "It printed: <function=weather>"}',
    '{"name": "Ada", "arguments": {"for": 2}}',
    '{"name": "weather", "city": "Oslo"}',
  ]) {
    test(`${JSON.stringify(text)} is an answer, and is streamed whole`, async (t) => {
      const { agent, weather, ran } = await formatFixture(t, chat, [text]);
      assert.deepEqual(
        [(await piecesOf(agent({ tools: [weather] }).stream('go'))).join(''), ran],
        [text, []],
      );
    });
  }

  test('a call that follows prose is not streamed', async (t) => {
    const { agent, weather } = await formatFixture(t, chat, [`Let me look.\n<tool_call>\n${OSLO}`, 'Sunny.']);
    assert.equal((await piecesOf(agent({ tools: [weather] }).stream('go'))).join(''), 'Let me look.\nSunny.');
  });

  test('an answer that has the asked shape is an answer', async (t) => {
    const outputSchema = { type: 'object', properties: { name: { type: 'string' } } };
    assert.deepEqual((await outcomeOf(t, OSLO, { outputSchema }))[1], []);
  });
});

for (const format of ALL) {
  test(`${format.name}: a plan that names a tool is the answer that was asked for, and runs nothing`, async (t) => {
    const stepWith = (key) => ({ type: 'object', properties: { [key]: { type: 'string' }, input: CITY } });
    const input = { city: 'Oslo' };
    for (const [outputPydantic, plan] of [
      [stepWith('tool'), { tool: 'weather', input }],
      [{ type: 'array', items: stepWith('name') }, [{ name: 'weather', input }]],
      [{ anyOf: [NUMBER, stepWith('name')] }, { name: 'weather', input }],
    ]) {
      const { run, weather, ran } = await formatFixture(t, format, [JSON.stringify(plan)]);
      const { tasks } = await run({ description: 'plan', outputPydantic }, { tools: [weather] });
      assert.deepEqual([ran.length, tasks[0].parsed], [0, plan]);
    }
  });
}

for (const format of [chat, anthropic, sdkChat, sdkAnthropic]) {
  test(`${format.name}: JSON that was asked for is no preamble, whatever the finish reason`, async (t) => {
    const said = edited(format, '{"n":2}', (reply) =>
      reply.replace('"stop"', '"tool_calls"').replace('"end_turn"', '"tool_use"'),
    );
    const { run, weather } = await formatFixture(t, format, [said]);
    const { tasks } = await run({ description: 'count', outputPydantic: NUMBER }, { tools: [weather] });
    assert.deepEqual([tasks[0].parsed, tasks[0].attempts], [{ n: 2 }, 1]);
  });

  test(`${format.name}: the preamble of a call that never came is no answer`, async (t) => {
    const dropped = edited(format, 'Let me check.', (reply) =>
      reply.replace('"stop"', '"tool_calls"').replace('"end_turn"', '"tool_use"'),
    );
    const { agent, weather } = await formatFixture(t, format, [dropped, 'Sunny.']);
    assert.equal(await agent({ tools: [weather] }).chat('go'), 'Sunny.');
  });
}

test('a think block with nothing after it is no answer', async (t) => {
  const { agent } = await formatFixture(t, chat, [
    '<think>Well',
    '<think>Well</think>\n',
    '<think>Hm</think>Yes',
  ]);
  assert.equal(await agent().chat('go'), '<think>Hm</think>Yes');
});

test("an AI SDK provider that has rounded an argument's digits fails the call", async (t) => {
  const calls = [{ id: 'c1', name: 'weather', arguments: '{"id":777}' }];
  const long = edited(sdkAnthropic, { calls }, (reply) => reply.replace('777', '9100000000000000123'));
  const { agent, weather, ran, bodies } = await formatFixture(t, sdkAnthropic, [long, 'ok']);
  await assert.rejects(agent({ tools: [weather], stream: false }).chat('go'), {
    message: /may have rounded/,
  });
  assert.deepEqual([ran, bodies().length], [[], 1]);
});

test('arguments that were encoded twice reach the tool', async (t) => {
  const calls = [{ ...weatherIn('Oslo'), arguments: JSON.stringify('{"city":"Oslo"}') }];
  const { agent, weather, ran } = await formatFixture(t, chat, [{ calls }, 'ok']);
  await agent({ tools: [weather] }).chat('go');
  assert.deepEqual(ran, [{ city: 'Oslo' }]);
});

test('two calls whose characters are split at once each get their own', async (t) => {
  const piece = (index, json, name) =>
    chunk({ tool_calls: [{ index, function: { name, arguments: json } }] });
  const pieces = [
    piece(0, '{"city":"\ud83d', 'weather'),
    piece(1, '{"city":"\ud83c', 'weather'),
    piece(1, '\udf89"}'),
    piece(0, '\udc0b"}'),
  ];
  const { agent, weather, ran } = await formatFixture(t, chat, [
    raw([...pieces, chunk({}, 'stop'), DONE]),
    'ok',
  ]);
  await agent({ tools: [weather] }).chat('go');
  assert.deepEqual(ran, [{ city: '🐋' }, { city: '🎉' }]);
});

test('reasoning goes back on a turn that calls tools, in the field that it came in', async (t) => {
  for (const stream of [true, false]) {
    const { agent, weather, bodies } = await formatFixture(t, chat, [
      { thought: 'Oslo first.', calls: [weatherIn('Oslo')] },
      'ok',
    ]);
    await agent({ stream, tools: [weather] }).chat('go');
    const { reasoning, reasoning_content } = bodies()[1].messages[2];
    assert.deepEqual([reasoning, reasoning_content], ['Oslo first.', undefined]);
  }
});

test('a reasoning field that is not text costs no answer', async (t) => {
  const { agent } = await formatFixture(t, chat, [answer('ok', { message: { reasoning: { effort: 1 } } })]);
  assert.equal(await agent().chat('go'), 'ok');
});

test('a recording plays in which a request was repeated after a blank turn', async (t) => {
  const file = join(tempFolder(t), 'answers.json');
  const { server } = await formatFixture(t, chat, [{ calls: [weatherIn('Oslo')] }, 'It is sunny.']);
  const tools = [tool({ name: 'weather', parameters: CITY, execute: () => 'Sunny' })];
  const ask = (options) => new Agent({ llm: recordedModel(file, options), tools, verbose: false }).chat('go');
  await ask({ mode: 'record', llm: 'gpt-4o', llmConfig: { baseUrl: server.origin } });
  const recording = JSON.parse(readFileSync(file));
  recording.answers.splice(1, 0, { request: recording.answers[1].request, reply: { text: '' } });
  writeFileSync(file, JSON.stringify(recording));
  assert.equal(await ask(), 'It is sunny.');
});
