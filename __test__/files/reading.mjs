import assert from 'node:assert/strict';
import { join } from 'node:path';
import { ask, fixture, rejection, step } from '../support/fixture.mjs';
import { tempFolder } from '../support/index.mjs';

export const saved = (t, name, content) => join(tempFolder(t, { [name]: content }), name);

/** Loops a handler over a file, and returns what it was given and the notices without their file name. */
export async function read(t, name, content, options) {
  const { team, warnings } = await fixture(t);
  const inputFile = saved(t, name, content);
  const seen = [];
  const handler = ({ item, input, index }) => void (seen[index] = { item, input });
  await team([step('rows', handler, { description: '{{item}}', inputFile, ...options })]).start();
  return {
    items: seen.map(({ item }) => item),
    inputs: seen.map(({ input }) => input),
    notices: warnings.map((warning) => warning.split(`${name}": `).at(-1)),
  };
}

/** Asserts that a file fails its task with `message` before any model call. */
export async function assertRefused(t, inputFile, options, message) {
  const { server, team } = await fixture(t);
  const error = await rejection(
    team([ask('rows', { description: '{{item}}', inputFile, ...options })]).start(),
  );
  assert.equal(error.report.tasks[0].error.code, 'BAD_FILE');
  assert.ok(error.message.includes(inputFile), error.message);
  assert.match(error.message, message);
  assert.equal(server.requests.length, 0);
}
