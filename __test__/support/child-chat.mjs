import assert from 'node:assert/strict';
import { runScript } from './child.mjs';

/**
 * Makes one `chat()` call in a child process with its own `env` and `files`. Resolves to `{ text }` or to the
 * error's `{ code, message }`.
 */
export async function chatInChild(t, agentOptions, childOptions) {
  const options = { instructions: 'help', verbose: false, maxRetries: 1, ...agentOptions };
  const { code, stdout, stderr } = await runScript(
    t,
    `import { Agent } from 'praisonai';
    const outcome = await new Agent(${JSON.stringify(options)}).chat('hi').then(
      (text) => ({ text }),
      ({ code, message }) => ({ code, message }),
    );
    console.log(JSON.stringify(outcome));`,
    childOptions,
  );
  assert.equal(code, 0, stderr);
  return JSON.parse(stdout);
}
