import { setTimeout as sleep } from 'node:timers/promises';
import {
  experimental_getBatchResults as getBatchResults,
  experimental_getBatchStatus as getBatchStatus,
  experimental_startBatch as startBatch,
  generateText,
} from 'ai';
import { pooled } from '../pool.mjs';
import { createModel, createProvider, promptSettings } from './model.mjs';

export async function live(endpoint, marked) {
  const settings = { model: await createModel(endpoint), ...promptSettings(endpoint.instructions, marked) };
  return pooled(async (prompt) => (await generateText({ ...settings, prompt })).text);
}

export async function batched(endpoint, marked) {
  const provider = await createProvider(endpoint);
  const settings = { type: 'text', model: endpoint.model, ...promptSettings(endpoint.instructions, marked) };
  return async (prompts) => {
    const requests = prompts.map((prompt, at) => ({ ...settings, id: String(at), prompt }));
    const batch = await startBatch({ provider, requests });
    while ((await getBatchStatus({ provider, batch })).status === 'pending') await sleep(50);
    const answers = [];
    for await (const { id, text } of getBatchResults({ provider, batch })) answers[id] = text;
    return answers;
  };
}
