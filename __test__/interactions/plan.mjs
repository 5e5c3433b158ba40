// From a seed to a plan: a team described as plain data, which a failure can print.

import { createHash } from 'node:crypto';
import { FEATURES, SHAPES } from './features.mjs';

export const digest = (value) =>
  createHash('sha256')
    .update(JSON.stringify([value]))
    .digest('hex')
    .slice(0, 8);

/** Random choices that follow from `seed` alone. */
export function dice(seed) {
  let rolls = 0;
  const next = () => parseInt(digest([seed, rolls++]), 16) / 2 ** 32;
  const between = (least, most) => least + Math.floor(next() * (most - least + 1));
  return { between, chance: (odds) => next() < odds, pick: (list) => list[between(0, list.length - 1)] };
}

/** Seeds 1 to `count`, or those that `SEEDS` names: one, as in `7`, or a range, as in `1-500`. */
export function seeds(count) {
  const asked = process.env.SEEDS ?? `1-${count}`;
  const [, first, last = first] = asked.match(/^(\d+)(?:-(\d+))?$/) ?? [];
  if (!(Number(last) >= Number(first))) throw new Error(`SEEDS is neither a number nor a range: ${asked}`);
  return Array.from({ length: last - first + 1 }, (_, index) => Number(first) + index);
}

export function planOf(seed, without) {
  const { between, chance, pick } = dice(seed);
  // A few lists are longer than a loop's concurrency, so that some rows have not started when it stops.
  const length = between(3, 7) * (seed % 50 === 0 ? 6 : 1);
  const rows = Array.from({ length }, (_, index) => `r${index}`);
  if (chance(0.3)) rows.push(pick(rows));
  const tasks = Array.from({ length: between(2, 4) }, (_, index) => ({
    name: `t${index}`,
    kind: chance(0.6) ? 'model' : 'handler',
    features: [],
  }));
  const plan = { shape: pick(Object.keys(SHAPES)), concurrency: pick([1, 2, 16]), rows, tasks };
  if (dice([seed, 'session']).chance(0.4)) plan.sessionId = 'ann';
  SHAPES[plan.shape](plan, { between, chance, pick });
  for (const task of tasks) {
    for (const [name, { odds, fits = () => true }] of Object.entries(FEATURES)) {
      // Each feature has its own dice, so a new one leaves the rest of every seed's team as it was.
      if (name !== without && fits(task, plan) && dice([seed, task.name, name]).chance(odds))
        task.features.push(name);
    }
  }
  return plan;
}

export const describe = ({ tasks, ...plan }) =>
  [plan, ...tasks].map((part) => JSON.stringify(part)).join('\n');
