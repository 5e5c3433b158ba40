// The soak's model server. It sends its parent its origins, and at each message how often it has injected each fault.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import http from 'node:http';
import http2 from 'node:http2';
import { text } from 'node:stream/consumers';
import { FORMATS, turnOf } from '../support/formats/index.mjs';
import { meteringServer } from '../support/metering/index.mjs';
import { BATCH_ROWS, BATCH_STEPS, HARMFUL, HARMLESS } from './faults.mjs';
import { chance, decisionFor, questionIn, textFor } from './script.mjs';

const { seed, key, cert } = JSON.parse(process.argv[2]);
const random = chance(seed);
const injected = Object.fromEntries(
  Object.keys({ ...HARMLESS, ...HARMFUL, ...BATCH_STEPS, ...BATCH_ROWS }).map((name) => [name, 0]),
);

function turnFor({ kind, tag, tags }, results) {
  if (kind === 'history') return tags.join(' ');
  if (kind === 'json') return JSON.stringify({ tag });
  if (kind === 'decision') return decisionFor(tag);
  if (kind === 'text') return textFor(tag);
  const echoes = results.map(([, result]) => result).filter((result) => result.startsWith('echo:'));
  if (echoes.length > 0) return echoes.join(' ');
  const call = (side) => ({
    id: `call_${results.length}${side}`,
    name: 'echo',
    arguments: JSON.stringify({ tag: `${tag}.${side}` }),
  });
  return { calls: ['a', 'b'].map(call) };
}

/** Favours the rarest so far, so that even a short soak meets those that seldom apply. */
function choose(faults, exchange) {
  const names = Object.keys(faults).filter((name) => faults[name][1]?.(exchange) ?? true);
  const fewest = Math.min(...names.map((name) => injected[name]));
  const rarest = names.filter((name) => injected[name] === fewest);
  const name = random.pick(fewest === 0 || random.oneIn(2) ? rarest : names);
  injected[name]++;
  return faults[name][0];
}

async function respond(request, response) {
  const sent = await text(request).catch(() => undefined);
  if (sent === undefined) return;
  const [body, asked, format] = [JSON.parse(sent), questionIn(sent), FORMATS[request.url.split('/')[1]]];
  const turn = turnOf(turnFor(asked, format.resultsOf(body)));
  const exchange = {
    ...asked,
    format,
    turn,
    random,
    streams: body.stream || request.url.includes('alt=sse'),
  };
  await choose(asked.isRough && random.below(5) < 2 ? HARMFUL : HARMLESS, exchange)(exchange)(response);
}

/** Over HTTP/2 a fault breaks only its own stream, since others share the socket. */
function respondOnStream(request, response) {
  const socket = {
    destroySoon: () => response.stream.destroy(new Error('cut')),
    resetAndDestroy: () => response.stream.destroy(new Error('reset')),
  };
  return respond(request, Object.defineProperty(response, 'socket', { value: socket }));
}

const answeredInBatch = new Set();

/** A step of a batch API names no tag, so rough jobs have a server of their own. */
function batchServer(isRough) {
  const fault = (faults, odds, what) => (isRough && random.oneIn(odds) ? choose(faults, what) : undefined);
  function script({ last, batch }) {
    const asked = questionIn(last);
    assert.ok(!answeredInBatch.has(asked.tag), `${asked.tag} was asked again after a batch had answered it.`);
    const failure = batch && fault(BATCH_ROWS, 8, asked);
    if (batch && !failure) answeredInBatch.add(asked.tag);
    return failure || turnFor(asked);
  }
  const onStep = (step) => fault(BATCH_STEPS, 12, step);
  return meteringServer({ after() {} }, { script, latencyMs: 0, record: false, batch: { onStep } });
}

const servers = {
  // An idle connection is the client's to close, so one that it forgets shows among its descriptors.
  http: http.createServer({ keepAliveTimeout: 0 }, respond),
  https: http2.createSecureServer({ key, cert, maxSessionMemory: 1000 }, respondOnStream),
};
const origins = {};
for (const [scheme, server] of Object.entries(servers)) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  origins[scheme] = `${scheme}://127.0.0.1:${server.address().port}`;
}
origins.batches = { calm: (await batchServer(false)).origin, rough: (await batchServer(true)).origin };
process.send(origins);
process.on('message', () => process.send(injected));
process.on('disconnect', () => process.exit());
