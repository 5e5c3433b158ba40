// oxlint-disable-next-line no-unassigned-import
import '../support/environment.mjs';
import { Agent } from 'praisonai';

export const baseUrl = process.env.LOCAL_MODEL_URL;
if (!baseUrl)
  throw new Error('Set LOCAL_MODEL_URL to a Chat Completions server, such as http://127.0.0.1:8080/v1.');

/** A quiet agent on the real model. */
export function liveAgent(options) {
  return new Agent({
    instructions: 'You answer briefly.',
    baseUrl,
    apiKey: 'local',
    temperature: 0,
    timeout: 120_000,
    verbose: false,
    ...options,
  });
}
