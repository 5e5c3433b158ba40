import { checkAll } from '../harness/check.mjs';
import { collectGarbage, timed, watched } from '../harness/meters.mjs';
import { median, repeat } from '../harness/stats.mjs';

const SMALL = 10_000;
const LARGE = 100_000;

export const title = 'teams of 10,000 and of 100,000 handler tasks';
export const adapter = 'many-tasks';
export const cases = ['sequential', 'parallel'].map((order) => ({ label: order, order }));
// Growth is the time per task at the large size over that at the small: 1 if linear, 10 if
// quadratic. CPU caches alone give 2 or more for filling a Map, so building has no goal.
export const metrics = {
  smallMs: { label: 'run 10,000, ms' },
  largeMs: { label: 'run 100,000, ms' },
  runGrowth: { label: 'run, growth per task', goal: { limit: 2 } },
  stallMs: { label: 'longest stall, ms', goal: { limit: 20 } },
  buildMs: { label: 'build 100,000, ms' },
  buildGrowth: { label: 'build, growth per task' },
};

const outputOf = (index) => `result ${index}`;

function makeTasks(length) {
  return Array.from({ length }, (_, index) => {
    const output = outputOf(index);
    return { name: `task${index}`, description: `Handle record ${index}.`, handler: () => output };
  });
}

export async function measure({ buildTasks }, { order }) {
  // Ten small teams stand against one large one. A lone small team would fit in V8's young
  // generation, and beside it even a plain array map would look worse than linear.
  async function round(size) {
    const lists = Array.from({ length: LARGE / size }, () => makeTasks(size));
    collectGarbage();
    // New teams each time, so that work put off until the first start() is counted.
    const build = await timed(() => lists.map((tasks) => buildTasks({ tasks, order })));
    collectGarbage();
    const figures = { buildMs: build.wallMs, runMs: 0, stallMs: 0 };
    for (const start of build.result) {
      const { result, wallMs, stallMs } = await watched(start);
      checkAll(result, size, outputOf);
      figures.runMs += wallMs;
      figures.stallMs = Math.max(figures.stallMs, stallMs);
    }
    return figures;
  }

  // Cold code would slow the small size, and so hide growth.
  await round(SMALL);
  const small = await repeat(3, () => round(SMALL));
  const large = await repeat(3, () => round(LARGE));

  const typical = (rounds, key) => median(rounds.map((figures) => figures[key]));
  const growth = (key) => typical(large, key) / typical(small, key);
  return {
    smallMs: typical(small, 'runMs') * (SMALL / LARGE),
    largeMs: typical(large, 'runMs'),
    runGrowth: growth('runMs'),
    stallMs: Math.max(...[...small, ...large].map(({ stallMs }) => stallMs)),
    buildMs: typical(large, 'buildMs'),
    buildGrowth: growth('buildMs'),
  };
}
