import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  accuracyEval,
  createEvalResults,
  createPerformanceMonitor,
  EvalResults,
  EvalSuite,
  performanceEval,
  reliabilityEval,
} from 'praisonai';

test('accuracy is the share of the expected words that the answer holds', async () => {
  for (const [expectedOutput, actualOutput, score] of [
    ['12', 'It is 12.', 1],
    ['12', 'It is 120, or -12, or 12.5', 0],
    ['Green tea', 'TEA, black', 0.5],
    ['緑茶', 'これは緑茶です', 1],
    ['✓', 'no', 0],
    ['tea', '', 0],
  ]) {
    const result = await accuracyEval({ expectedOutput, actualOutput });
    assert.deepEqual([result.score, result.passed], [score, score === 1], actualOutput);
  }
  assert.ok((await accuracyEval({ expectedOutput: 'a b', actualOutput: 'a', threshold: 0.5 })).passed);
  await assert.rejects(accuracyEval({ expectedOutput: 'a' }), /actualOutput must be a string/);
});

test('a timing leaves out the warm-up, and rejects if a call throws', async (t) => {
  let now = 0;
  t.mock.method(performance, 'now', () => now);
  const costs = [900, 10, 30, 20];
  const result = await performanceEval({ func: () => (now += costs.shift()), iterations: 3, warmupRuns: 1 });
  assert.deepEqual(result, {
    avgTime: 20,
    minTime: 10,
    maxTime: 30,
    p95Time: 30,
    times: [10, 30, 20],
    duration: 960,
  });
  await assert.rejects(performanceEval({ func: () => Promise.reject(new Error('broke')) }), /broke/);
});

test('reliability counts each expected call', async () => {
  const { passed, score, details } = await reliabilityEval({
    expectedToolCalls: ['add', 'add'],
    actualToolCalls: ['look', 'add'],
  });
  assert.deepEqual([passed, score, details], [false, 0.5, { missing: ['add'], extra: ['look'] }]);
});

test('a suite sums up its checks, and does not count a timing as a pass', async (t) => {
  const suite = new EvalSuite();
  await suite.runAccuracy('sum', { expectedOutput: '3', actualOutput: '3' });
  await suite.runReliability('tools', { expectedToolCalls: ['add'], actualToolCalls: [] });
  await suite.runPerformance('speed', { func() {}, iterations: 1 });
  assert.deepEqual(suite.getSummary(), { total: 2, passed: 1, failed: 1, avgScore: 0.5 });
  const log = t.mock.method(console, 'log', () => {});
  suite.printSummary();
  assert.match(log.mock.calls[0].arguments[0], /sum \| yes[^]*tools \| no[^]*speed: /);
});

test('results are totalled in all, by category and by time, and survive JSON', () => {
  const results = createEvalResults();
  const first = results.add({ name: 'a|b', passed: true, score: 1, duration: 10, timestamp: 1500 });
  results.add({ name: 'c', passed: false, score: 0.5, duration: 30, timestamp: 200 });
  results.categorize(first.id, 'sums');
  const totals = {
    totalTests: 2,
    passedTests: 1,
    failedTests: 1,
    passRate: 0.5,
    avgScore: 0.75,
    avgDuration: 20,
  };
  assert.deepEqual(results.aggregate(), totals);
  assert.equal(results.aggregateByCategory().get('sums').passRate, 1);
  assert.deepEqual(
    results.getTrend(1000).map(({ timestamp, passRate }) => [timestamp, passRate]),
    [
      [0, 0],
      [1000, 1],
    ],
  );
  assert.match(results.formatTable(), /^\| a\\\|b \| yes \| 100\.0% \| 10ms \|$/m);
  const copy = new EvalResults();
  assert.throws(() => copy.import([{ name: 'd', passed: true }, { name: 'e' }]), /passed must be/);
  copy.import(JSON.parse(JSON.stringify(results.export())));
  assert.deepEqual(copy.aggregate(), totals);
});

test('a monitor sums up values, timings and errors', (t) => {
  const monitor = createPerformanceMonitor({ id: 'shop' });
  for (const value of [30, 10, 20]) monitor.record('wait', value);
  monitor.recordError('wait', new Error('late'));
  assert.deepEqual(monitor.getStats('wait'), {
    count: 3,
    sum: 60,
    min: 10,
    max: 30,
    avg: 20,
    p50: 20,
    p95: 30,
    p99: 30,
    errors: 1,
    lastError: 'late',
  });
  assert.match(monitor.exportPrometheus(), /^praisonai_metric_sum\{monitor="shop",name="wait"\} 60$/m);

  let now = 5;
  t.mock.method(performance, 'now', () => now);
  const timer = monitor.startTimer('brew');
  now = 12;
  assert.deepEqual([timer.stop(), timer.stop(), monitor.export().metrics.brew.count], [7, 7, 1]);
  assert.throws(() => monitor.record('wait', NaN), /must be a number/);
});
