import assert from 'node:assert/strict';
import { Agent, Team } from 'praisonai';
import { captureWarnings, modelServer } from './index.mjs';

/** A model server with `script`, captured warnings, and makers of quiet agents and teams that use them. */
export async function fixture(t, script) {
  const server = await modelServer(t, script);
  const agent = (options) =>
    new Agent({ name: 'helper', instructions: 'help', baseUrl: server.baseUrl, verbose: false, ...options });
  const team = (tasks, options) => new Team({ agents: [agent()], tasks, verbose: false, ...options });
  return { server, agent, team, warnings: captureWarnings(t) };
}

/** A task that asks the model, with its name as its description. */
export const ask = (name, options) => ({ name, description: name, ...options });

/** A task that runs `handler`, with its name as its description. */
export const step = (name, handler, options) => ask(name, { handler, ...options });

/** A task whose output is its name. */
export const named = (name, options) => step(name, () => name, options);

/** A task whose output is its prompt. */
export const shows = (name, options) => step(name, ({ input }) => input, options);

/** A handler that throws. */
export function explode() {
  throw new Error('exploded');
}

/** Each visit of a report, as `name: status`. */
export const statuses = (report) => report.tasks.map(({ name, status }) => `${name}: ${status}`);

/** Resolves to the reason `promise` rejects with, and fails the test if it resolves. */
export function rejection(promise) {
  return promise.then(
    (value) => assert.fail(`Expected a rejection, but got ${JSON.stringify(value)}`),
    (reason) => reason,
  );
}

/** A promise that the test resolves by calling `open`. */
export function gate() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return { opened, open };
}

/** The counts that every server reports, for tests that are not about caches or prices. */
export function countsOf({ inputTokens, outputTokens, totalTokens, requests }) {
  return { inputTokens, outputTokens, totalTokens, requests };
}
