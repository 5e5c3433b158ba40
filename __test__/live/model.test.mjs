import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { Team } from 'praisonai';
import { z } from 'zod';
import { json, recordingServer } from '../support/server.mjs';
import { baseUrl, liveAgent } from './local-model.mjs';

const QUESTION = 'What is the capital of France?';

const schemas = {
  'a JSON Schema': {
    type: 'object',
    properties: { name: { type: 'string' }, age: { type: 'integer' } },
    required: ['name', 'age'],
    additionalProperties: false,
  },
  'a Zod schema': z.object({ name: z.string(), age: z.number().int().min(0).max(150) }),
};

for (const stream of [true, false]) {
  describe(stream ? 'streamed' : 'whole', () => {
    const runTask = (task) =>
      new Team({ agents: [liveAgent({ stream })], tasks: [task], verbose: false }).run();

    test('chat() gets a real answer', async () => {
      assert.match(await liveAgent({ stream }).chat(QUESTION), /Paris/);
    });

    test('chat() remembers the turn before', async () => {
      const agent = liveAgent({ stream });
      await agent.chat('My dog is called Biscuit. Say OK.');
      assert.match(await agent.chat('What is my dog called?'), /Biscuit/);
    });

    test("the report has the server's token counts", async () => {
      const { usage } = await runTask(QUESTION);
      assert.equal(usage.requests, 1);
      assert.ok(usage.inputTokens > 0 && usage.outputTokens > 0, JSON.stringify(usage));
    });

    for (const [kind, outputPydantic] of Object.entries(schemas)) {
      test(`an answer is parsed by ${kind}`, async () => {
        const { tasks } = await runTask({
          description: 'Ada is 36 years old. Give her name and age.',
          outputPydantic,
        });
        assert.ifError(tasks[0].error);
        assert.deepEqual(tasks[0].parsed, { name: 'Ada', age: 36 });
      });
    }

    test('an answer that hits the token limit fails and is not remembered', async () => {
      const agent = liveAgent({ stream, maxTokens: 4 });
      await assert.rejects(agent.chat('Tell a long story about a whale.'), {
        code: 'TRUNCATED',
        message: /maxTokens/,
      });
      assert.deepEqual(agent.getHistory(), []);
    });
  });
}

test("the server's own counts show that a loop's shared start is reused", async (t) => {
  // It passes each request on, and keeps the usage that the server reports.
  const usages = [];
  const relay = await recordingServer(t, async (response, { text }) => {
    const reply = await (await fetch(`${baseUrl}/chat/completions`, { method: 'POST', body: text })).json();
    usages.push(reply.usage);
    await json(reply)(response);
  });
  const rules = Array.from(
    { length: 60 },
    (_, at) => `Rule ${at}: a parcel is sent back within ${at + 2} days.`,
  );
  const { status } = await new Team({
    agents: [liveAgent({ baseUrl: `${relay.origin}/v1`, stream: false })],
    tasks: [
      {
        description: 'Is "{{item}}" about a parcel?',
        // A start of its own, so that no earlier run has left it in the cache.
        expectedOutput: `Yes or no, by the rules of ${Date.now()}.\n${rules.join('\n')} ${'Be brief. '.repeat(20)}`,
        outputPydantic: z.object({ yes: z.boolean() }),
        loopOver: 'rows',
        concurrency: 1,
      },
    ],
    variables: { rows: ['My box is late', 'Reset my password', 'Where is my order', 'Change my name'] },
    verbose: false,
  }).run();
  assert.equal(status, 'completed');
  const counts = usages.map((usage) => [usage.prompt_tokens_details.cached_tokens, usage.prompt_tokens]);
  t.diagnostic(`Cached of all prompt tokens: ${counts.map((pair) => pair.join(' of ')).join(', ')}`);
  assert.deepEqual(
    counts.map(([cached, all]) => cached > all * 0.95),
    [false, true, true, true],
  );
});

describe('reflection and planning', () => {
  const answerOf = async (options) => {
    const agents = [liveAgent({ maxTokens: 200 })];
    const outputSchema = z.object({ city: z.string().max(30) });
    const tasks = [{ description: QUESTION, outputSchema, ...options }];
    const [entry] = (await new Team({ agents, tasks, verbose: false }).run()).tasks;
    assert.ifError(entry.error);
    assert.match(entry.parsed.city, /Paris/);
    return entry;
  };

  test('a real critic reviews an answer', async () => {
    const { critiques, usage } = await answerOf({ reflection: 'minimal' });
    assert.match(critiques[0].answer, /Paris/);
    assert.equal(usage.requests, critiques[0].satisfied ? 2 : 3);
  });

  test('a real model writes a plan and does its steps', async () => {
    const { plan, usage } = await answerOf({ planning: { maxSteps: 2 } });
    assert.ok(plan.every(({ description, result }) => description && result));
    assert.equal(usage.requests, plan.length + 2);
  });
});
