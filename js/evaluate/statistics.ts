// Exact intervals and tests for counts of right and wrong answers.

export const ALPHA = 0.05;

/** The chance of `most` or fewer successes in `trials`. Summed from logarithms, which do not underflow. */
function binomialCdf(most: number, trials: number, chance: number): number {
  const logOdds = Math.log(chance) - Math.log1p(-chance);
  let [sum, logTerm] = [0, trials * Math.log1p(-chance)];
  for (let count = 0; count <= most; count++) {
    sum += Math.exp(logTerm);
    logTerm += Math.log((trials - count) / (count + 1)) + logOdds;
  }
  return sum;
}

function upperBound(successes: number, trials: number): number {
  if (successes === trials) return 1;
  let [low, high] = [0, 1];
  while (high - low > 1e-12) {
    const middle = (low + high) / 2;
    if (binomialCdf(successes, trials, middle) > ALPHA / 2) low = middle;
    else high = middle;
  }
  return high;
}

export function clopperPearson(successes: number, trials: number): [number, number] {
  return [1 - upperBound(trials - successes, trials), upperBound(successes, trials)];
}

/** The two-sided p-value of McNemar's exact test. */
export function mcNemar(wins: number, losses: number): number {
  return Math.min(1, 2 * binomialCdf(Math.min(wins, losses), wins + losses, 0.5));
}
