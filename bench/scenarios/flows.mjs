import { measureJobs, sizesOf } from '../harness/jobs.mjs';

// Each job is given its size and must give that back as text.
const JOBS = {
  agentFlow: { label: 'AgentFlow, per step', size: 200 },
  parallelJobs: { label: 'parallel(), per job', size: 200 },
  routeBranches: { label: 'route(), per branch', size: 200 },
  rounds: { label: 'loop(fn), per round', size: 200 },
  agentLoop: { label: 'loop(agent), per item', size: 200 },
  router: { label: 'Router, per route', size: 200 },
  execute: { label: 'task.execute(), per dependency', size: 200 },
  hooks: { label: 'two hooks, per step', size: 200 },
  // Each prompt holds every earlier result.
  fullContext: { label: 'retainFullContext, per step', size: 200, quadratic: true },
  buildLadder: { label: 'building back edges, per task', size: 200 },
  exits: { label: 'routes to one last task, per step', size: 200 },
  fanIn: { label: 'routed branches and a join, per branch', size: 200 },
  storedRows: { label: 'stored loop, per row', size: 2000 },
  resumedRows: { label: 'resumed loop, per row', size: 2000 },
  rowsAfterText: { label: 'stored loop after a 1 MB result, per row', size: 200 },
  rowsOfRequest: { label: 'stored loop with a 1 MB request, per row', size: 200 },
  rowsWithTable: { label: 'stored loop that reads a table of 1,000, per row', size: 200 },
  storedText: { label: 'stored chain of 100 kB results, per step', size: 10 },
  page: { label: 'report page, per row', size: 2000 },
};

export const title = 'CPU µs per unit of each feature, with no model';
export const adapter = 'flows';
export const cases = [{}];
// Growth is the cost per unit at ten times the size over that at the size: 1 if linear, 10 if quadratic.
export const metrics = Object.fromEntries(
  Object.entries(JOBS).flatMap(([name, job]) => [
    [name, { label: `${job.label}, of ${sizesOf(job)[1].toLocaleString('en-US')}` }],
    [`${name} growth`, { label: '  growth', goal: job.quadratic ? undefined : { limit: 2 } }],
  ]),
);

export async function measure(contestant) {
  const perRun = await measureJobs(contestant, JOBS, { warmUpMs: 150, measuredMs: 200 });
  const figures = {};
  for (const [name, job] of Object.entries(JOBS)) {
    const [small, large] = sizesOf(job).map((size) => perRun[`${name} ${size}`] / size);
    Object.assign(figures, { [name]: large, [`${name} growth`]: large / small });
  }
  return figures;
}
