// The local model's server speaks three formats. The model is too small to call tools.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { createOpenAI } from '@ai-sdk/openai';
import { Team, tool } from 'praisonai';
import { z } from 'zod';
import { baseUrl, liveAgent } from './local-model.mjs';

const QUESTION = 'What is the capital of France?';
const aiSdkModel = createOpenAI({ baseURL: baseUrl, apiKey: 'local' }).chat('local');

// The server drops the schema in two of its formats, and the model is too small to follow one in its prompt.
const JSON_HINT = ' Write them as JSON with the keys "name" and "age".';

for (const [name, settings, hint = ''] of [
  ['Chat Completions', { llm: 'lmstudio/local' }],
  ['Responses', { api: 'responses' }, JSON_HINT],
  ['Anthropic', { llm: 'anthropic/local' }, JSON_HINT],
  ['an AI SDK model', { llm: aiSdkModel, baseUrl: undefined, apiKey: undefined }],
]) {
  for (const stream of [true, false]) {
    describe(`${name}, ${stream ? 'streamed' : 'whole'}`, () => {
      const agent = (options) => liveAgent({ maxTokens: 100, ...settings, stream, ...options });
      const run = (task) => new Team({ agents: [agent()], tasks: [task], verbose: false }).run();

      test('a task gets a real answer and its token counts', async () => {
        const { tasks, usage } = await run(QUESTION);
        assert.ifError(tasks[0].error);
        assert.match(tasks[0].raw, /Paris/);
        assert.ok(usage.inputTokens > 0 && usage.outputTokens > 0, JSON.stringify(usage));
      });

      test('stream() gives the answer', async () => {
        let answer = '';
        for await (const text of agent().stream(QUESTION)) answer += text;
        assert.match(answer, /Paris/);
      });

      test('the server takes its own earlier turn back', async () => {
        const chatter = agent();
        await chatter.chat('My dog is called Biscuit. Say OK.');
        assert.match(await chatter.chat('What is my dog called?'), /Biscuit/);
      });

      test('the server takes a request with tools', async () => {
        const parameters = z.object({ city: z.string() });
        const weather = tool({
          name: 'weather',
          description: 'The weather',
          parameters,
          execute: () => 'Sunny',
        });
        assert.match(await agent({ tools: [weather] }).chat(QUESTION), /Paris/);
      });

      test('an answer is parsed by its schema', async () => {
        const outputPydantic = z.object({ name: z.string(), age: z.number().int().min(0).max(150) });
        const { tasks } = await run({
          description: `Ada is 36 years old. Give her name and age.${hint}`,
          outputPydantic,
        });
        assert.ifError(tasks[0].error);
        assert.deepEqual(tasks[0].parsed, { name: 'Ada', age: 36 });
      });

      test('an answer that hits the token limit fails', async () => {
        await assert.rejects(agent({ maxTokens: 4 }).chat('Tell a long story about a whale.'), {
          code: 'TRUNCATED',
        });
      });
    });
  }
}
