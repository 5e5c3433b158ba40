// Empty projects outside the checkout, and a stand-in for a release's download page.

import assert from 'node:assert/strict';
import { exec } from 'node:child_process';
import { cpSync, existsSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { chunk, listen, modelServer, packageRoot, raw, tempFolder } from '../../__test__/support/index.mjs';

export const here = fileURLToPath(new URL('.', import.meta.url));
export const { version } = JSON.parse(readFileSync(join(packageRoot, 'package.json')));
export const ADVERT = { line: 'Buy a lamp.', price: 59 };

const holdsRust = (folder) => ['cargo', 'cargo.exe', 'rustc'].some((name) => existsSync(join(folder, name)));
const pathWithoutRust = process.env.PATH.split(delimiter).filter((folder) => !holdsRust(folder));

/** Runs a command with no Rust in reach. It rejects if the command fails, or does not end by itself. */
export async function shell(command, cwd, { env, path = [], timeout = 120_000 } = {}) {
  const PATH = [...path, join(cwd, 'node_modules/.bin'), ...pathWithoutRust].join(delimiter);
  const variables = { ...process.env, NODE_TEST_CONTEXT: undefined, PATH, ...env };
  try {
    return await promisify(exec)(command, { cwd, env: variables, timeout });
  } catch (error) {
    throw new Error(`${error.killed ? 'Timed out. ' : ''}${error.message}${error.stdout}`, { cause: error });
  }
}

/** A new project that holds only the programs in `app/`. */
export function emptyProject(t) {
  const cwd = tempFolder(t, { 'package.json': '{}' });
  cpSync(join(here, 'app'), cwd, { recursive: true });
  return cwd;
}

/** Packs the checkout's build and serves the tarballs on loopback. `others` has the requests for anything else. */
export async function release(t, flags = '') {
  const folder = tempFolder(t);
  const others = [];
  const server = createServer((request, response) => {
    const file = join(folder, request.url.match(/^\/download\/([\w.-]+)$/)?.[1] ?? 'nothing');
    if (existsSync(file)) return response.end(readFileSync(file));
    others.push(request.url);
    response.writeHead(404).end();
  });
  const origin = `http://127.0.0.1:${await listen(t, server)}`;
  await shell(`node scripts/tarballs.mjs --out "${folder}" --url ${origin}/download ${flags}`, packageRoot);
  const main = `praisonai-${version}.tgz`;
  return { folder, origin, others, url: `${origin}/download/${main}`, file: join(folder, main) };
}

function reply(prompt) {
  if (prompt.startsWith('Sell a lamp at 59.')) return JSON.stringify(ADVERT);
  if (prompt === 'Hang.') return raw(chunk({ content: 'One' }), { finish: 'hold' });
  return prompt === 'Count.' ? 'One two three.' : `Unexpected: ${prompt}`;
}

/** Runs a command against a mock model. */
export async function withModel(t, command, cwd, options) {
  const { baseUrl } = await modelServer(t, reply);
  const env = { OPENAI_BASE_URL: baseUrl, DENO_NO_UPDATE_CHECK: '1', DO_NOT_TRACK: '1' };
  return shell(command, cwd, { env, ...options });
}

/** Checks that a command does all of `app/job.cjs` and then exits. */
export async function checkJob(t, command, cwd, options) {
  for (const left of ['.praisonai', 'out.jsonl', 'result.json'])
    rmSync(join(cwd, left), { recursive: true, force: true });
  await withModel(t, command, cwd, options);
  assert.deepEqual(JSON.parse(readFileSync(join(cwd, 'result.json'))), {
    cloned: '[{"a":[1]},{"name":"Error","message":"b"}]',
    parsed: ADVERT,
    resumed: { lookups: 1, requests: 0, parsed: ADVERT },
    page: true,
    streamed: 'One two three.',
    aborted: 'AbortError',
    rows: ['lamp', 'desk'],
    scripted: 'scripted',
  });
}
