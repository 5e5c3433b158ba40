// Lets an example run with no provider, on answers recorded from a real model. See README.md in this folder.

import { readFileSync } from 'node:fs';
import { parseEnv } from 'node:util';
import { recordedModel } from 'praisonai/testing';

/** The `llm` for an example's team: a recorder, a replayer, or nothing if it is to run live. */
export function chooseModel(example) {
  const file = new URL(`recordings/${example}.json`, import.meta.url);
  if (process.argv.includes('--record')) {
    const llm = setting('OPENAI_MODEL_NAME');
    if (!llm) throw new Error('To record, set OPENAI_MODEL_NAME: a recording says which model it came from.');
    return recordedModel(file, { mode: 'record', llm });
  }
  if (setting('OPENAI_API_KEY') || setting('OPENAI_BASE_URL')) return undefined;
  const model = recordedModel(file);
  console.log(
    `Replaying answers recorded from ${model.recordedFrom}. Set OPENAI_API_KEY or OPENAI_BASE_URL to run live.`,
  );
  return model;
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
