// A long run on two workers, through the death of one and of the server.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json as readJson } from 'node:stream/consumers';
import { Agent, Team } from 'praisonai';
import { submit } from 'praisonai/bullmq';
import { completion } from './chat.mjs';
import { tempFolder } from './folder.mjs';
import { listen } from './server.mjs';
import { redisServer, until, workerProcess } from './workers.mjs';

export const teams = {
  rows: () =>
    new Team({
      agents: [new Agent({ instructions: 'Echo.', stream: false })],
      tasks: [{ description: 'Row {{id}}', inputFile: 'rows.csv', outputFile: 'out.jsonl' }],
      concurrency: 64,
      verbose: false,
    }),
};

/** Kills the worker that leads a third of the way in, and the server at two thirds. */
export async function crashOnWorkers(t, rows) {
  const calls = new Uint8Array(rows);
  let total = 0;
  const model = createServer(async (request, response) => {
    const body = await readJson(request).catch(() => undefined);
    if (!body) return;
    const id = Number(body.messages.at(-1).content.slice(4));
    calls[id]++;
    total++;
    response
      .writeHead(200, { 'content-type': 'application/json' })
      .end(JSON.stringify(completion(`Answer ${id}`)));
  });
  const env = { OPENAI_BASE_URL: `http://127.0.0.1:${await listen(t, model)}/v1` };
  const ids = Array.from({ length: rows }, (_, id) => id);
  const cwd = tempFolder(t, { 'rows.csv': `id,note\n${ids.map((id) => `${id},late\n`).join('')}` });
  const server = await redisServer(t);
  const { connection } = server;
  const start = () => workerProcess(t, import.meta.url, null, { connection, lockDuration: 3000, env, cwd });

  const leader = await start();
  const run = submit('rows', undefined, { connection });
  const reach = (count) => Promise.race([until(() => total >= count), run]);
  await reach(1);
  await start();
  await reach(rows / 3);
  await leader.kill();
  await start();
  await reach((2 * rows) / 3);
  const peakBefore = await server.memory('used_memory_peak');
  await server.kill();
  await server.start();
  const report = await run;

  assert.equal(report.status, 'completed');
  const answers = ids.map((id) => `Answer ${id}`);
  assert.deepEqual(report.outputs, answers);
  const written = readFileSync(join(cwd, 'out.jsonl'), 'utf8').trimEnd().split('\n');
  assert.deepEqual(
    written.map((line) => JSON.parse(line).output),
    answers,
  );
  assert.ok(!calls.includes(0));
  return { repeated: total - rows, peakBytes: Math.max(peakBefore, await server.memory('used_memory_peak')) };
}
