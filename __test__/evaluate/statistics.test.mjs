// An evaluation's intervals and tests keep what they claim.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { evaluate, Team } from 'praisonai';

const team = new Team({ tasks: [{ name: 'rows', loopOver: 'rows', handler: () => '' }], verbose: false });
const upTo = (length) => Array.from({ length }, (_, at) => at);
const near = (one, other) => assert.ok(Math.abs(one - other) < 1e-5, `${one} is not ${other}`);

/** Each of `tests` says which rows one variant gets right. */
async function scores(rows, tests, sample = rows.length) {
  const variants = { ...tests.map((isRight) => ({ handler: ({ item }) => String(isRight(item)) })) };
  const score = ({ output }) => output.raw === 'true';
  return Object.values(
    (await evaluate(team, { task: 'rows', input: { rows }, sample, variants, score })).variants,
  );
}

function binomial(count, trials, chance) {
  const ways = upTo(count).reduce((product, at) => (product * (trials - at)) / (at + 1), 1);
  return ways * chance ** count * (1 - chance) ** (trials - count);
}

test('whatever the true accuracy is, the interval holds it at least 95% of the time, and not needlessly often', async () => {
  for (const trials of [1, 10, 60]) {
    const results = await scores(
      upTo(trials),
      upTo(trials + 1).map((right) => (row) => row < right),
    );
    const coverage = upTo(1001).map((step) =>
      results
        .filter(({ interval: [low, high] }) => low <= step / 1000 && step / 1000 <= high)
        .reduce((sum, { correct }) => sum + binomial(correct, trials, step / 1000), 0),
    );
    const least = Math.min(...coverage);
    assert.ok(least >= 0.95 && (trials < 60 || least < 0.955), `${least} with ${trials} rows`);
  }
});

test('in 200 seeded inputs, sorted ones too, the interval of a sample holds the accuracy of all rows', async () => {
  let [seed, covered] = [7, 0];
  const random = () => (seed = (seed * 48_271) % 2_147_483_647) / 2_147_483_647;
  for (const at of upTo(200)) {
    const chance = random();
    const rows = upTo(300 + Math.floor(random() * 700)).map(() => random() < chance);
    const [{ interval }] = await scores(at % 2 ? rows : rows.toSorted(), [(row) => row], 40);
    const truth = rows.filter(Boolean).length / rows.length;
    covered += interval[0] <= truth && truth <= interval[1];
  }
  assert.ok(covered >= 190, `${covered} of 200`);
});

test('with no row right or every row, the interval has its closed form, also for many rows', async () => {
  for (const trials of [5, 3000]) {
    const [none, all] = await scores(upTo(trials), [() => false, () => true]);
    assert.deepEqual([none.interval[0], all.interval[1]], [0, 1]);
    near(none.interval[1], 1 - 0.025 ** (1 / trials));
    near(all.interval[0], 0.025 ** (1 / trials));
  }
});

test('the paired test counts only the rows that differ, and allows for several comparisons', async () => {
  const first = (row) => row >= 10;
  const nineToOne = (row) => row < 9 || row > 10;
  const [, { comparison }] = await scores(upTo(50), [first, nineToOne]);
  assert.deepEqual({ ...comparison, p: 0 }, { against: '0', wins: 9, losses: 1, p: 0, significant: true });
  near(comparison.p, 22 / 1024);
  const [, again, same] = await scores(upTo(50), [first, nineToOne, first, first]);
  assert.deepEqual([again.comparison.significant, same.comparison.p], [false, 1]);
});
