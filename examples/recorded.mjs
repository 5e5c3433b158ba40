// Lets an example run with no provider, on answers recorded from a real model. See README.md in this folder.

import { readFileSync, writeFileSync } from 'node:fs';
import { isDeepStrictEqual, parseEnv } from 'node:util';
import { Agent } from 'praisonai';

/** The `llm` for an example's team: a recorder, a replayer, or nothing if it is to run live. */
export function chooseModel(example) {
  const file = new URL(`recordings/${example}.json`, import.meta.url);
  if (process.argv.includes('--record')) return recorder(file);
  return setting('OPENAI_API_KEY') || setting('OPENAI_BASE_URL') ? undefined : replayer(file);
}

export function replayer(file) {
  const { model, answers } = JSON.parse(readFileSync(file, 'utf8'));
  console.log(`Replaying answers recorded from ${model}. Set OPENAI_API_KEY or OPENAI_BASE_URL to run live.`);
  return {
    generateText({ messages, schema }) {
      const found = answers.find((one) => isDeepStrictEqual([one.messages, one.schema], [messages, schema]));
      if (found) return { text: found.text };
      throw new Error(
        `No answer is recorded for ${JSON.stringify(messages.at(-1).content)}. ` +
          'Configure a provider, and add --record to keep its answers.',
      );
    },
  };
}

export function recorder(file) {
  const model = setting('OPENAI_MODEL_NAME');
  if (!model) throw new Error('To record, set OPENAI_MODEL_NAME: a recording says which model it came from.');
  const answers = [];
  return {
    async generateText({ messages, schema, signal, ...settings }) {
      const instructions = messages.find(({ role }) => role === 'system')?.content;
      const agent = new Agent({
        ...settings,
        llm: model,
        instructions,
        outputSchema: schema,
        verbose: false,
      });
      const text = await agent.start(messages.at(-1).content, { signal });
      answers.push({ messages, schema, text });
      writeFileSync(file, `${JSON.stringify({ model, answers }, null, 2)}\n`);
      return { text };
    },
  };
}

function setting(name) {
  return process.env[name]?.trim() || dotEnv()[name];
}

function dotEnv() {
  try {
    return parseEnv(new TextDecoder().decode(readFileSync('.env')));
  } catch {
    return {};
  }
}
