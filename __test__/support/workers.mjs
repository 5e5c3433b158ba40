// A Redis server and worker processes that a test can kill.

import { fork, spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Redis } from 'ioredis';
import { tempFolder } from './folder.mjs';
import { closedPort } from './server.mjs';

const PROGRAM = process.env.TEST_REDIS_SERVER ?? 'redis-server';

async function kill(child) {
  if (child.exitCode !== null || child.signalCode !== null) return;
  child.kill('SIGKILL');
  await once(child, 'exit');
}

/** With the settings that the manual gives, and then `more`. */
export async function redisServer(t, more = []) {
  let child;
  t.after(() => kill(child));
  const [port, cwd] = [await closedPort(t), tempFolder(t)];
  const settings = ['--appendonly', 'yes', '--maxmemory-policy', 'noeviction', '--save', '', ...more];
  const start = async () => {
    child = spawn(PROGRAM, ['--bind', '127.0.0.1', '--port', port, ...settings], { cwd });
    await once(child, 'spawn');
    for await (const text of child.stdout.iterator({ destroyOnReturn: false }))
      if (String(text).includes('Ready to accept')) return void child.stdout.resume();
    throw new Error('Redis did not start.');
  };
  await start();
  const connection = `redis://127.0.0.1:${port}`;
  const redis = new Redis(connection, {
    maxRetriesPerRequest: null,
    retryStrategy: () => 50,
    disconnectTimeout: 0,
  });
  redis.on('error', () => {});
  t.after(() => redis.disconnect());
  return {
    connection,
    port,
    redis,
    start,
    pid: () => child.pid,
    kill: () => kill(child),
    memory: async (field) => Number((await redis.info('memory')).match(`${field}:(\\d+)`)[1]),
  };
}

/** Serves the `names` among the teams that `module` exports, in a process of its own. */
export async function workerProcess(t, module, names, { env, cwd, ...options }) {
  const child = fork(
    fileURLToPath(new URL('worker-main.mjs', import.meta.url)),
    [JSON.stringify([module, names, options])],
    {
      cwd,
      env: { ...process.env, NODE_TEST_CONTEXT: undefined, ...env },
      execArgv: [],
      stdio: ['ignore', 'inherit', 'pipe', 'ipc'],
    },
  );
  t.after(() => kill(child));
  let stderr = '';
  child.stderr.on('data', (text) => (stderr += text));
  const exited = once(child, 'exit');
  await Promise.race([once(child, 'message'), exited.then(() => Promise.reject(new Error(stderr)))]);
  return {
    pid: child.pid,
    exited,
    stderr: () => stderr,
    kill: () => kill(child),
    /** Resolves to its exit code. */
    async close() {
      child.disconnect();
      return (await exited)[0];
    },
  };
}

export async function until(holds) {
  const deadline = Date.now() + 300_000;
  while (!(await holds())) {
    if (Date.now() > deadline) throw new Error(`This never held: ${holds}`);
    await sleep(10);
  }
}
