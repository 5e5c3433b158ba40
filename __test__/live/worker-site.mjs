// A Redis server, a model and workers for one test.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { submit } from 'praisonai/bullmq';
import { modelServer, tempFolder } from '../support/index.mjs';
import { redisServer, workerProcess } from '../support/workers.mjs';

const TEAMS = new URL('worker-teams.mjs', import.meta.url).href;

export const range = (length) => Array.from({ length }, (_, index) => index);

export async function site(
  t,
  names,
  { workers: count = 2, script = (prompt) => `On ${prompt}`, files, ...options } = {},
) {
  const server = await redisServer(t);
  const model = await modelServer(t, script);
  const cwd = tempFolder(t, { notes: '', ...files });
  const { connection } = server;
  const env = { OPENAI_BASE_URL: model.baseUrl, NOTES: join(cwd, 'notes') };
  const addWorker = (more) =>
    workerProcess(t, TEAMS, names, { connection, cwd, ...options, ...more, env: { ...env, ...more?.env } });
  return {
    ...server,
    model,
    cwd,
    env,
    addWorker,
    workers: await Promise.all(range(count).map(() => addWorker())),
    submit: (input, more) => submit(names[0], input, { connection, ...more }),
    /** What the handlers and hooks have noted, each after its process's id. */
    notes: () =>
      readFileSync(env.NOTES, 'utf8')
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line)),
  };
}
