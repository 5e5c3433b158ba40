import { cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { CONTESTANTS, enters } from './harness/contestants.mjs';
import { node, runTrial, startServer } from './harness/processes.mjs';
import { median } from './harness/stats.mjs';
import { judge, printTable } from './harness/table.mjs';

const SCENARIOS = ['chain', 'calls', 'burst', 'import', 'scale', 'row-calls', 'row-scale', 'search'];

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

async function runScenario(name, chosen, origin) {
  const scenario = await import(`./scenarios/${name}.mjs`);
  const contestants = chosen.filter((contestant) => enters(contestant, scenario.adapter));
  if (contestants.length === 0) return true;

  const rows = [];
  for (const { label, ...params } of scenario.cases) {
    const samples = await sample(name, contestants, { ...params, origin }, scenario.processes);
    for (const [key, metric] of Object.entries(scenario.metrics)) {
      const values = {};
      for (const [contestant, runs] of samples) {
        values[contestant] = runs ? median(runs.map((figures) => figures[key])) : NaN;
      }
      const heading = label ? `${label}: ${metric.label}` : metric.label;
      rows.push({ heading, values, ...judge(values, metric.goal) });
    }
  }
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
