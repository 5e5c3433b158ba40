import { OURS } from './contestants.mjs';

/**
 * Lower is better for every metric, and NaN stands for a failed trial.
 * A goal is `{ ratio }`, against the best peer, or `{ limit }`, in the metric's own unit.
 */
export function judge(values, goal) {
  const { [OURS]: ours, ...others } = values;
  const peers = Object.values(others);
  const ratio = ours !== undefined && peers.length > 0 ? ours / Math.min(...peers) : undefined;
  const failed = Object.values(values).some(Number.isNaN);
  if (!goal) return { ratio, goal: '', verdict: '', ok: !failed };

  const [actual, bound, unit] = goal.ratio ? [ratio, goal.ratio, 'x'] : [ours, goal.limit, ''];
  let verdict = 'not judged';
  if (Number.isFinite(actual)) verdict = actual <= bound ? 'met' : 'MISSED';
  return {
    ratio,
    goal: `<= ${Number(bound.toPrecision(3))}${unit}`,
    verdict,
    ok: !failed && verdict !== 'MISSED',
  };
}

function figure(value) {
  if (value === undefined) return '-';
  if (Number.isNaN(value)) return 'FAILED';
  return value >= 100 ? Math.round(value).toLocaleString('en-US') : value.toPrecision(3);
}

export function printTable(title, contestants, rows) {
  const lines = [
    ['', ...contestants, 'vs best peer', 'goal', ''],
    ...rows.map(({ heading, values, ratio, goal, verdict }) => [
      heading,
      ...contestants.map((contestant) => figure(values[contestant])),
      Number.isFinite(ratio) ? `${figure(ratio)}x` : '-',
      goal,
      verdict,
    ]),
  ];
  const widths = lines[0].map((_, column) => Math.max(...lines.map((line) => line[column].length)));
  const pad = (cell, column) => cell[column === 0 ? 'padEnd' : 'padStart'](widths[column]);
  console.log(`\n${title}`);
  for (const line of lines) console.log(`  ${line.map(pad).join('  ')}`.trimEnd());
}
