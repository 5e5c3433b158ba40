import { cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { CONTESTANTS, enters, OURS, speaks } from './harness/contestants.mjs';
import { node, runTrial, startSecureServer, startServer } from './harness/processes.mjs';
import { loadScenario } from './harness/scenarios.mjs';
import { median } from './harness/stats.mjs';
import { judge, printTable } from './harness/table.mjs';

const SCENARIOS = [
  'chain',
  'journal',
  'shapes',
  'flows',
  'calls',
  'loop-calls',
  'burst',
  'stream',
  'tools',
  'agent-shapes',
  'agent-stores',
  'listen',
  'import',
  'scale',
  'row-calls',
  'row-scale',
  'row-files',
  'row-teams',
  'row-team-tails',
  'row-team-files',
  'crash',
  'search',
  'bill',
  'cascade',
  'rate-limit',
  'worker-speedup',
  'worker-rows',
  'worker-crash',
];

function choose(kind, asked, known) {
  const unknown = asked.find((name) => !known.includes(name));
  if (unknown !== undefined) {
    console.error(`Unknown ${kind} "${unknown}". Choose from: ${known.join(', ')}.`);
    process.exit(2);
  }
  return asked.length > 0 ? known.filter((name) => asked.includes(name)) : known;
}

/** Maps each contestant to its samples, or to null if a trial failed. */
async function sample(name, contestants, params, processes = 1) {
  const samples = new Map(contestants.map((contestant) => [contestant, []]));
  // Contestants take turns, so that a noisy moment does not fall on one alone.
  for (let round = 0; round < processes; round++) {
    for (const [contestant, earlier] of samples) {
      if (!earlier) continue;
      const figures = await runTrial(name, contestant, params);
      samples.set(contestant, figures && [...earlier, figures]);
    }
  }
  return samples;
}

/** A short trial of each peer finds the best, which then gets the long trial that ours gets. */
async function sampleWithFinal(name, contestants, params, final) {
  const peers = contestants.filter((contestant) => contestant !== OURS);
  const samples = await sample(name, peers, params);
  const finalists = new Set();
  const promote = async (contestant) => {
    const figures = await runTrial(name, contestant, { ...params, ...final.params });
    samples.set(contestant, figures && [figures]);
    finalists.add(contestant);
  };
  const cost = (peer) => samples.get(peer)[0][final.metric];
  const leader = () => peers.filter((peer) => samples.get(peer)).toSorted((a, b) => cost(a) - cost(b))[0];

  if (contestants.includes(OURS)) await promote(OURS);
  // A long trial can lose the lead, and the ratio must not rest on a short one.
  for (let peer; (peer = leader()) && !finalists.has(peer);) await promote(peer);
  return samples;
}

/** For trials that mostly wait: all start at once. A case with `only` has just that contestant. */
async function sampleSideBySide(name, contestants, params) {
  const entrants = contestants.filter((contestant) => (params.only ?? contestant) === contestant);
  const trials = entrants.map(async (contestant) => {
    const figures = await runTrial(name, contestant, { ...params, contestant });
    return [contestant, figures && [figures]];
  });
  return new Map(await Promise.all(trials));
}

async function runScenario(name, chosen, origin) {
  const scenario = await loadScenario(name);
  const contestants = chosen.filter((contestant) => enters(contestant, scenario.adapter));
  if (contestants.length === 0) return true;

  if (scenario.needsRedis && !process.env.TEST_REDIS_SERVER) {
    console.log(`\n${name}: skipped. Set TEST_REDIS_SERVER to the path of redis-server or valkey-server.`);
    return true;
  }

  const rows = [];
  const secure = scenario.cases.some((params) => params.http2) ? await startSecureServer() : undefined;
  const sampleCase = (params) => {
    const speakers = contestants.filter((contestant) => speaks(contestant, params.format));
    if (scenario.sideBySide) {
      return sampleSideBySide(name, speakers, { ...params, origin: params.http2 ? secure.origin : origin });
    }
    return scenario.final
      ? sampleWithFinal(name, speakers, { ...params, origin }, scenario.final)
      : sample(name, speakers, { ...params, origin }, scenario.processes);
  };
  // The cases of a `wave` start together once the earlier waves have ended.
  const started = [];
  for (const wave of scenario.sideBySide ? new Set(scenario.cases.map((params) => params.wave)) : []) {
    for (const [index, params] of scenario.cases.entries()) {
      if (params.wave === wave) started[index] = sampleCase(params);
    }
    await Promise.all(started);
  }
  for (const [index, { label, ...params }] of scenario.cases.entries()) {
    const samples = await (started[index] ?? sampleCase(params));
    for (const [key, metric] of Object.entries(scenario.metrics)) {
      const values = {};
      for (const [contestant, runs] of samples) {
        if (runs && !(key in runs[0])) continue;
        values[contestant] = runs ? median(runs.map((figures) => figures[key])) : NaN;
      }
      const heading = label ? `${label}: ${metric.label}` : metric.label;
      const goal = typeof metric.goal === 'function' ? metric.goal(params) : metric.goal;
      rows.push({ heading, values, ...judge(values, goal) });
    }
  }
  secure?.stop();
  printTable(`${name}: ${scenario.title}`, contestants, rows);
  return rows.every((row) => row.ok);
}

const { values: options, positionals } = parseArgs({
  options: { only: { type: 'string' } },
  allowPositionals: true,
});
const scenarios = choose('scenario', positionals, SCENARIOS);
const contestants = choose('contestant', options.only?.split(',') ?? [], CONTESTANTS);

console.log(`Node ${node.version}, ${process.platform}, ${cpus().length} x ${cpus()[0]?.model}`);
const server = await startServer();
try {
  for (const name of scenarios) {
    if (!(await runScenario(name, contestants, server.origin))) process.exitCode = 1;
  }
} finally {
  server.stop();
}
