import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Agent, Team } from 'praisonai';
import { praisonai } from '../support/command.mjs';
import { modelServer, packageRoot, tempFolder } from '../support/index.mjs';
import { open } from './browser.mjs';
import { openReport } from './page/desk.mjs';

const MARKUP = '</script><!--<img src=x onerror="throw 1"><u>$&amp;</u>';
const task = (name, options) => ({ name, handler: () => name, ...options });

async function loopReport(t, length) {
  t.mock.method(console, 'warn', () => {});
  const handler = ({ item }) =>
    item % 10_000 === 77 ? Promise.reject(new Error(`bad ${item}`)) : `row ${item}.`;
  return new Team({ tasks: [{ name: 'each', loopOver: 'rows', handler }] }).run({
    rows: Array.from({ length }, (_, at) => at),
  });
}

test('markup in names, prompts, answers and errors shows as text, and nothing is fetched', async (t) => {
  t.mock.method(console, 'warn', () => {});
  const { baseUrl } = await modelServer(t, ['', MARKUP]);
  const report = await new Team({
    agents: [new Agent({ name: MARKUP, instructions: 'Write.', baseUrl })],
    tasks: [
      { name: MARKUP, description: `\n  ${MARKUP}` },
      task('last', { handler: () => Promise.reject(new Error(MARKUP)) }),
    ],
    budget: { prices: { input: 1000, output: 1000 } },
    verbose: false,
  }).run();
  const { page, texts, troubles } = await openReport(t, report.toHTML());
  assert.deepEqual(await texts('#detail .error'), [report.tasks[1].error.message]);
  assert.deepEqual(await texts('.row b'), ['last', MARKUP]);
  assert.deepEqual(await texts('#path .clip'), [MARKUP, 'last']);
  assert.deepEqual((await texts('#figures dd')).slice(3), ['2', '20 14 in · 6 out', '$0.02']);
  await page.locator('.lane').first().press('Enter');
  assert.deepEqual(await texts('#detail pre'), [report.tasks[0].prompt, ...report.tasks[0].faults, MARKUP]);
  await page.fill('#search', '<U>$&');
  assert.deepEqual(await texts('#detail .error mark'), ['<u>$&']);
  assert.equal(await page.locator('img, u').count(), 0);
  assert.deepEqual(troubles, []);
});

test('a loop of 100,000 rows is one lane and a short list, and can be searched by keyboard', async (t) => {
  const { page, texts, troubles } = await openReport(t, (await loopReport(t, 100_000)).toHTML());
  assert.deepEqual(await texts('.lane .name'), ['each × 100,000']);
  assert.deepEqual(await texts('.cause .times'), ['10 rows']);
  assert.ok((await page.locator('.line').count()) < 40);
  await page.locator('.cause').press('Enter');
  await page.locator('#table').press('End');
  assert.deepEqual(await texts('#row-count, #detail > h2'), ['10 of 100,000', 'Row 90077']);
  await page.locator('#tabs button').first().press('Enter');
  assert.ok((await page.locator('.row').count()) < 40);
  await page.keyboard.press('/');
  await page.keyboard.type('ROW 54321.');
  assert.deepEqual(await texts('#count, #detail h2'), ['1 of 100,000', 'each[54321]']);
  await page.locator('.lane').press('Enter');
  assert.deepEqual(await texts('#count, #detail h2'), ['100,000', 'each[77]']);
  await page.locator('#list').press('ArrowDown');
  assert.deepEqual(await texts('#detail h2'), ['each[10077]']);
  await page.selectOption('#filter', 'Failed');
  assert.deepEqual(await texts('#count'), ['10 of 100,000']);
  assert.deepEqual(troubles, []);
});

test('a loop that keeps no results is counted in full, and lists its first failures', async (t) => {
  t.mock.method(console, 'warn', () => {});
  const handler = ({ item }) => (item < 30 ? Promise.reject(new Error('bad')) : 'fine');
  const outputFile = join(tempFolder(t), 'out.jsonl');
  const team = new Team({
    tasks: [{ name: 'each', loopOver: 'rows', handler, outputFile, keepResults: false }],
  });
  const report = await team.run({ rows: Array.from({ length: 100 }, (_, at) => at) });
  const { texts } = await openReport(t, report.toHTML());
  assert.deepEqual((await texts('#figures dd')).slice(0, 2), ['100', '30']);
  assert.deepEqual(await texts('.lane .name, #count'), ['each × 100', '11']);
  assert.match((await texts('#notice'))[0], /only its first failures/);
});

test('the last row of a list too tall for the browser can be reached', async (t) => {
  const { page, texts } = await openReport(t, (await loopReport(t, 300_000)).toHTML());
  await page.locator('#table').press('End');
  assert.deepEqual(await texts('[aria-selected=true] .index'), ['✓299999']);
  // Measured in one step, since scrolling replaces the rows.
  const gap = await page.locator('#table').evaluate((list) => {
    const row = list.querySelector('[aria-selected=true]');
    return row.getBoundingClientRect().bottom - list.getBoundingClientRect().bottom;
  });
  assert.ok(Math.abs(gap) < 3);
});

test("the command's page shows the path through a cycle, in light and dark", async (t) => {
  const cwd = tempFolder(t);
  const verdicts = ['again', 'done'];
  const tasks = [
    task('draft', { rerun: true, loopOver: 'parts' }),
    task('review', {
      rerun: true,
      handler: () => verdicts.shift(),
      routing: { again: ['draft'], done: ['exit'] },
    }),
  ];
  const report = await new Team({ tasks, store: `sqlite:${join(cwd, 'runs.db')}` }).run(
    { parts: [1, 2] },
    { runId: 'r' },
  );
  await praisonai(cwd, 'report', 'r', '--store', 'runs.db');
  const backgrounds = [];
  for (const [html, colorScheme] of [
    [readFileSync(join(cwd, 'r.html')), 'light'],
    [report.toHTML(), 'dark'],
  ]) {
    const { page, texts } = await openReport(t, html, { colorScheme });
    assert.deepEqual(await texts('#path li'), ['✓draft #1× 2', '✓review #1', '✓draft #2× 2', '✓review #2']);
    backgrounds.push(await page.evaluate('getComputedStyle(document.body).backgroundColor'));
  }
  assert.deepEqual(backgrounds, ['rgb(246, 247, 249)', 'rgb(15, 18, 23)']);
});

test('Mermaid draws every kind of team, with any name as text', async (t) => {
  const { page } = await open(t, '<!doctype html><meta charset="utf-8"><body>');
  await page.addScriptTag({ path: join(packageRoot, 'node_modules/mermaid/dist/mermaid.min.js') });
  const labelsOf = (options) =>
    page.evaluate(async (source) => {
      await mermaid.parse(source);
      document.body.innerHTML = (await mermaid.render('chart', source)).svg;
      return [...document.querySelectorAll('.nodeLabel, span.edgeLabel')]
        .map((label) => label.textContent)
        .filter(Boolean)
        .toSorted();
    }, new Team(options).toMermaid());

  const names = [
    MARKUP,
    'end',
    'a"] --> b["',
    '`**x**`',
    '_x_ y_z',
    '%%{init: {}}%%',
    'direction LR',
    'fa:fa-car',
    '$$x$$',
    '#35; &lt;',
    '1. 日本語 🙂',
    'a\\nb',
    'two\nlines',
    'style a fill:#f00;',
  ];
  const tasks = names.map((name) => task(name));
  assert.deepEqual(await labelsOf({ tasks, process: 'parallel' }), names.toSorted());
  const routing = Object.fromEntries(names.map((name) => [name, [name]]));
  assert.deepEqual(
    await labelsOf({ tasks: [task('pick', { routing }), ...tasks] }),
    ['start', 'pick', ...names, ...names].toSorted(),
  );

  const when = '{{score}} >= 0.8 || kind == "a|b"';
  const cycle = [
    task('each', { inputFile: 'rows.csv' }),
    task('judge', { when, thenTask: 'exit', elseTask: 'each' }),
  ];
  assert.deepEqual(await labelsOf({ tasks: cycle }), [
    'eacheach row of a file',
    'else',
    'exit',
    'judge',
    'start',
    when,
  ]);
  const batch = [
    task('a'),
    task('b', { asyncExecution: true }),
    task('c', { asyncExecution: true, dependsOn: ['a'] }),
  ];
  assert.deepEqual(await labelsOf({ tasks: batch }), ['a', 'b', 'c', 'together']);
});

test("a team's row is one item and one failure, and shows its steps, on both pages", async (t) => {
  t.mock.method(console, 'warn', () => {});
  const { baseUrl } = await modelServer(t, 'Sorted.');
  const file = ({ item }) => (item === 'b' ? Promise.reject(new Error('No shelf.')) : 'Filed.');
  const team = new Team({
    agents: [new Agent({ instructions: 'Sort.', baseUrl })],
    tasks: [{ name: 'sort', description: 'Sort ticket {{item}}' }, task('file', { handler: file })],
  });
  const cwd = tempFolder(t);
  const report = await new Team({
    tasks: [{ name: 'each', loopOver: 'list', team }],
    store: `sqlite:${join(cwd, 'runs.db')}`,
    verbose: false,
  }).run({ list: ['a', 'b', 'c'] }, { runId: 'run' });
  await praisonai(cwd, 'report', 'run', '--store', 'runs.db');
  for (const html of [report.toHTML(), readFileSync(join(cwd, 'run.html'), 'utf8')]) {
    const { page, texts, troubles } = await openReport(t, html);
    const [items, failed, , requests] = await texts('#figures dd');
    assert.deepEqual([items, failed, requests], ['3', '1', '3']);
    assert.deepEqual(await texts('.cause b'), ['each.file']);
    await page.locator('#tabs button').first().click();
    assert.deepEqual(await texts('.inner h2'), ['sort', 'file']);
    assert.deepEqual(await texts('.inner pre'), ['Sort ticket b', 'Sorted.', 'No shelf.']);
    await page.fill('#search', 'ticket c');
    assert.deepEqual(await texts('.row b'), ['each[2]']);
    assert.deepEqual(await texts('#detail .answer'), ['Sorted.', 'Filed.']);
    assert.deepEqual(troubles, []);
  }
});
