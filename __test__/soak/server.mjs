// The soak's model server. It sends its parent its port, and at each message how often it has injected each fault.

import http from 'node:http';
import { text } from 'node:stream/consumers';
import { FORMATS, turnOf } from '../support/formats/index.mjs';
import { HARMFUL, HARMLESS } from './faults.mjs';
import { chance, decisionFor, questionIn, textFor } from './script.mjs';

const random = chance(process.argv[2]);
const injected = Object.fromEntries(Object.keys({ ...HARMLESS, ...HARMFUL }).map((name) => [name, 0]));

function turnFor({ kind, tag }, results) {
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

// An idle connection is the client's to close, so one that it forgets shows among its descriptors.
const server = http.createServer({ keepAliveTimeout: 0 }, async (request, response) => {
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
});
server.listen(0, '127.0.0.1', () => process.send(server.address().port));
process.on('message', () => process.send(injected));
process.on('disconnect', () => process.exit());
