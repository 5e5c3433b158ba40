import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { tempFolder } from './folder.mjs';

export const packageRoot = fileURLToPath(new URL('../..', import.meta.url));

/** Runs Node to its end. One that hangs is killed, which shows as `signal: 'SIGKILL'`. */
export async function runNode(args, { cwd, env, timeout = 30_000 } = {}) {
  const child = spawn(process.execPath, args, {
    cwd,
    env: { ...process.env, NODE_TEST_CONTEXT: undefined, ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
    timeout,
    killSignal: 'SIGKILL',
  });
  const [stdout, stderr, [code, signal]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, 'close'),
  ]);
  return { code, signal, stdout, stderr };
}

/** A fresh project folder that holds `files`, and `source` as `main.mjs`, and can import the package. */
export function scriptFolder(t, source, files) {
  const cwd = tempFolder(t, { ...files, 'main.mjs': source });
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(packageRoot, join(cwd, 'node_modules', 'praisonai'), 'junction');
  return cwd;
}

/** Runs `source` as an ES module in a `scriptFolder`. */
export function runScript(t, source, { files, flags = [], ...options } = {}) {
  return runNode([...flags, 'main.mjs'], { cwd: scriptFolder(t, source, files), ...options });
}
