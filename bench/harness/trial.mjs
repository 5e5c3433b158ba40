// One contestant in one case of one scenario. The last line of output holds the figures.
import { loadScenario } from './scenarios.mjs';

const [name, contestant, params] = process.argv.slice(2);

const scenario = await loadScenario(name);
const adapter = await import(`../contestants/${contestant}/${scenario.adapter}.mjs`);
const figures = await scenario.measure(adapter, JSON.parse(params));

// Idle connections would keep some contestants alive.
process.stdout.write(`\n${JSON.stringify(figures)}\n`, () => process.exit(0));
