// What people do with the run page, at each width.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Team } from 'praisonai';
import { batchFixture, rowsOf } from '../../batches/fixture.mjs';
import { cascadeFixture } from '../../cascade/fixture.mjs';
import { praisonai } from '../../support/command.mjs';
import { fixture, step } from '../../support/fixture.mjs';
import { tempFolder } from '../../support/index.mjs';
import { desk, openReport, pagesOf, REFUSALS, SCREENS, ticketsOf } from './desk.mjs';

const ROWS = 200;
const sorted = ticketsOf(ROWS).filter(({ id }) => !REFUSALS.has(id));
const bar = (chart, value) => `.chart[aria-label="${chart}"] .value[title="${value}"]`;

function tally(rows, key) {
  const counts = {};
  for (const row of rows) counts[row[key]] = (counts[row[key]] ?? 0) + 1;
  return counts;
}

/** Runs `check` on each of `pages` at each width. */
async function onEach(t, pages, check) {
  for (const [source, html] of Object.entries(pages))
    for (const [screen, options] of Object.entries(SCREENS))
      await t.test(`${source}, ${screen}`, async (t) => {
        const opened = await openReport(t, html, options);
        await check(opened, t);
        assert.equal(
          await opened.page.evaluate('document.documentElement.scrollWidth'),
          options.viewport.width,
        );
        assert.deepEqual(opened.troubles, []);
      });
}

async function downloaded({ page, press }) {
  const [download] = await Promise.all([page.waitForEvent('download'), press('#download')]);
  return readFileSync(await download.path(), 'utf8');
}

/** Whether all of the first match is on the screen, with nothing over it or cutting it off. */
function isInSight(page, selector) {
  return page.evaluate((wanted) => {
    const element = document.querySelector(wanted);
    const { left, right, top, bottom } = element.getClientRects()[0];
    return [left + 2, right - 2].every((x) =>
      element.contains(document.elementFromPoint(x, (top + bottom) / 2)),
    );
  }, selector);
}

const scrollTo = (page, selector) => page.locator(selector).evaluate((element) => element.scrollIntoView());

for (const shape of ['paired loops', 'row team'])
  test(`${shape}: the data, its failures and its cost`, async (t) => {
    const { report, pages } = await desk(t, shape, ROWS);
    const [sort, reply] = ['sort', 'reply'].map((name) => (shape === 'row team' ? `each.${name}` : name));

    await t.test('no good row is degraded in the report', () => {
      const all = report.tasks.flatMap((entry) => [entry, ...(entry.steps ?? [])]);
      assert.deepEqual(new Set(all.map(({ status }) => status)), new Set(['completed', 'failed']));
    });

    await t.test('a line for each row, with charts that filter it and a file of what is left', (t) =>
      onEach(t, pages, async (opened) => {
        const { texts, parts, press } = opened;
        assert.deepEqual(
          await texts('#head > *'),
          '# id channel text sort.topic sort.urgent reply error'.split(' '),
        );
        assert.deepEqual((await parts('.line'))[1].slice(0, 6), [
          '✓1',
          '1',
          'chat',
          'My parcel has not come yet (order 4001)',
          'delivery',
          'false',
        ]);
        const counts = async (chart) =>
          Object.fromEntries(
            (await parts(`.chart[aria-label="${chart}"] .value`)).map(([value, times]) => [
              value,
              Number(times),
            ]),
          );
        assert.deepEqual(await counts('sort.topic'), { ...tally(sorted, 'topic'), '(empty)': 20 });
        assert.deepEqual(await counts('status'), { completed: 180, failed: 20 });

        await press(bar('sort.topic', 'billing'));
        await press(bar('sort.topic', 'returns'));
        const either = sorted.filter(({ topic }) => topic === 'billing' || topic === 'returns');
        assert.deepEqual(await counts('channel'), tally(either, 'channel'));
        await press(bar('channel', 'email'));
        const left = either.filter(({ channel }) => channel === 'email');
        assert.deepEqual(await texts('#row-count'), [`${left.length} of 200`]);
        const [head, ...lines] = (await downloaded(opened)).trimEnd().split('\r\n');
        assert.equal(
          head,
          '\ufeff"index","id","channel","text","sort.topic","sort.urgent","reply","status","cause","error"',
        );
        assert.deepEqual(
          lines.map((line) => Number.parseInt(line)),
          left.map(({ id }) => id),
        );
        assert.ok(
          lines.some((line) =>
            line.startsWith(`5,5,"email","'=HYPERLINK(""x"", ""a, b"")","billing","false",`),
          ),
        );
      }),
    );

    await t.test('a failed row counts once, under its code and status, and its cause can be read', (t) =>
      onEach(t, pages, async ({ page, texts, parts, press, figure }) => {
        assert.deepEqual([await figure('Rows'), await figure('Failed')], ['200', '20']);
        assert.deepEqual(
          (await parts('.cause')).map(([times, name, , code]) => `${times} ${name} ${code}`),
          [
            `8 rows ${sort} SERVER_ERROR 503`,
            `8 rows ${sort} BAD_REQUEST 400`,
            `3 rows ${sort} AUTHENTICATION 401`,
            `1 row ${sort} MODEL_NOT_FOUND 404`,
            ...(shape === 'row team' ? [] : ['20 rows reply DEPENDENCY_FAILED']),
          ],
        );
        const isCut = (all) => all.some(({ scrollWidth, clientWidth }) => scrollWidth > clientWidth);
        assert.equal(await page.locator('.cause .message').evaluateAll(isCut), false);
        await press('.cause:has-text("401")');
        assert.deepEqual(await texts('.line .index'), ['✕19', '✕28', '✕37']);
        await press('.line .index');
        assert.match((await texts('#detail .error'))[0], /HTTP 401/);
        assert.ok(await isInSight(page, '#detail h2'));
        await press('#close');
        await press('#tabs button');
        for (const [filter, count] of [
          ['Failed', '20'],
          ['Degraded', '0'],
        ]) {
          await page.selectOption('#filter', filter);
          assert.equal((await texts('#count'))[0].split(' ')[0], count);
        }
      }),
    );

    await t.test('cost by task, and what caching saved', (t) =>
      onEach(t, pages, async ({ parts, press, figure }) => {
        await press('#tabs button');
        assert.deepEqual(await parts('#costs .value'), [
          [reply, '201,600 tok', '$0.158'],
          [sort, '183,600 tok', '$0.0684'],
        ]);
        // 360 replies read 800 tokens each at $0.1 a million, and not $1.
        assert.deepEqual(await parts('.saving'), [
          ['Prompt caching', '$0.259', '80% of input tokens read from the cache'],
        ]);
        assert.equal(await figure('Saved'), '$0.259');
      }),
    );
  });

test('finding the way', async (t) => {
  const { own } = (await desk(t, 'paired loops', ROWS)).pages;

  await t.test('the URL keeps the view, through a reload, Back and Forward', (t) =>
    onEach(t, { own }, async ({ page, press }) => {
      const view = () =>
        page.evaluate(() =>
          [
            ...document.querySelectorAll(
              '[aria-current], .toolbar > *, .line, .row, [aria-pressed=true], #detail h2',
            ),
          ]
            .filter(
              (element) => element.checkVisibility() && !element.matches(':is(.line, .row):nth-child(n + 4)'),
            )
            .map((element) => element.value || element.textContent),
        );
      const views = [await view()];
      for (const act of [
        () => press(bar('sort.topic', 'delivery')),
        () => page.locator('#row-search').pressSequentially('parcel'),
        () => press('#head [title=channel]'),
        () => press('.line .index'),
        () => press('#close'),
        () => press('#tabs button'),
        () => page.selectOption('#filter', 'Failed'),
        () => page.fill('#search', '503'),
      ]) {
        await act();
        assert.notDeepEqual(await view(), views.at(-1));
        views.push(await view());
      }
      for (const expected of views.slice(0, -1).toReversed()) {
        await page.goBack();
        assert.deepEqual(await view(), expected);
      }
      for (const expected of views.slice(1)) {
        await page.goForward();
        assert.deepEqual(await view(), expected);
        await page.reload();
        await page.waitForSelector('#status .pill');
        assert.deepEqual(await view(), expected);
      }
    }),
  );

  await t.test('a search is trimmed and normalised, and shows its match', (t) =>
    onEach(t, { own }, async ({ page, texts, press }) => {
      await scrollTo(page, '#table');
      for (const query of ['  cafe zoe ', 'CAFE\u0301 ZOË', 'ｃａｆé\u00a0zoe']) {
        await page.fill('#row-search', query);
        assert.deepEqual(await texts('#row-count, .line mark'), ['1 of 200', 'Café  Zoë']);
        assert.ok(await isInSight(page, '.line mark'));
      }
      await page.fill('#row-search', 'any time');
      assert.ok(await isInSight(page, '.line mark'));
      await press('#tabs button');
      await page.fill('#search', ' cafe zoe');
      await scrollTo(page, '#list');
      assert.deepEqual(await texts('.row b, .row mark'), ['sort[2]', 'Café  Zoë', 'reply[2]', 'Café  Zoë']);
      assert.ok(await isInSight(page, '.row mark'));
      await press('.row');
      assert.ok(await isInSight(page, '#detail mark'));
    }),
  );
});

test('right-to-left text begins at the right, and ends at the left', async (t) => {
  const { team } = await fixture(t);
  const report = await team([step('echo', ({ item }) => item, { loopOver: 'list' })]).run({
    list: ['שלום עולם!'],
  });
  await onEach(t, { own: report.toHTML() }, async ({ page, press }) => {
    const isRightToLeft = (selector) =>
      page.locator(selector).evaluate((element) => {
        const text = [...element.childNodes].find(({ length }) => length > 0);
        const [first, last] = [0, text.length - 1].map((at) => {
          const range = new Range();
          range.setStart(text, at);
          range.setEnd(text, at + 1);
          return range.getBoundingClientRect();
        });
        return last.left < first.left && element.getBoundingClientRect().right - first.right < 16;
      });
    assert.ok(await isRightToLeft('.line .answer-cell'));
    await press('.line');
    assert.ok(await isRightToLeft('#detail .fields dd'));
    assert.ok(await isRightToLeft('#detail .answer'));
    await press('#close');
    await press('#tabs button');
    assert.ok(await isRightToLeft('.row .muted'));
  });
});

test("a cycle's visits are numbered, and a long name leaves its numbers in sight", async (t) => {
  const { team } = await fixture(t);
  const name = 'draft_each_part_of_the_quarterly_letter_to_the_shareholders';
  let visits = 0;
  const { pages } = await pagesOf(
    t,
    team,
    [
      step(name, ({ item }) => `${item} ${visits}`, { rerun: true, loopOver: 'parts' }),
      step('review', () => (++visits < 2 ? 'again' : 'done'), {
        rerun: true,
        routing: { again: [name], done: ['exit'] },
      }),
    ],
    { parts: ['head', 'body'] },
  );
  await onEach(t, pages, async ({ page, texts, parts, press }) => {
    assert.deepEqual(await texts('#tabs .name'), [`${name} #1`, `${name} #2`]);
    assert.deepEqual(await parts('.line'), [
      ['✓0', 'head', 'head 1'],
      ['✓1', 'body', 'body 1'],
    ]);
    await press('#tabs button');
    const numbered = [`${name} #1`, 'review #1', `${name} #2`, 'review #2'];
    assert.deepEqual(await texts('#path .name'), numbered);
    assert.deepEqual(await texts('.lane .numbers'), [' #1', ' #1', ' #2', ' #2']);
    assert.deepEqual(await texts('.row .numbers'), [' #1[0]', ' #1[1]', ' #1', ' #2[0]', ' #2[1]', ' #2']);
    await scrollTo(page, '#list');
    assert.ok(await isInSight(page, '.row .numbers'));
    await press('.row:has-text("review #2")');
    assert.deepEqual(await texts('#detail h2, #detail .answer'), ['review #2', 'done']);
    assert.ok(await isInSight(page, '#detail .answer'));
  });
});

test("a downloaded cell is written as the engine's own files write it", async (t) => {
  const { team } = await fixture(t);
  const outputFile = join(tempFolder(t), 'out.csv');
  const texts = [
    '=1+1',
    '+A1',
    '-2+3',
    '@SUM(A1)',
    '\t=1',
    ' \n=1',
    '＝1',
    '-inf',
    '-',
    "'=1",
    '-5',
    '-1e-7',
    ' -5',
    '007',
    'a "b", c',
    '<img src=x>',
  ];
  const list = texts.map((text) => ({ '=name': text }));
  const report = await team([
    step('output', ({ item }) => item['=name'], { loopOver: 'list', outputFile }),
  ]).run({ list });
  const written = readFileSync(outputFile, 'utf8').replace(/,("error"|"")?\r\n/g, '\r\n');
  await onEach(t, { own: report.toHTML() }, async (opened) => {
    assert.equal((await downloaded(opened)).replace(/(^\ufeff|\r\n)("index"|\d+),/g, '$1'), written);
  });
});

test('loops over other items have other tables, and a row that failed twice counts once', async (t) => {
  const { team } = await fixture(t);
  const refuse = ({ item }) => (item === 'b' ? Promise.reject(new Error('No.')) : item);
  const { pages } = await pagesOf(
    t,
    team,
    [
      step('ids', ({ item }) => `{"id":${item}}`, { loopOver: 'ids' }),
      step('first', refuse, { loopOver: 'letters' }),
      step('second', refuse, { loopOver: 'letters', skipOnFailure: true }),
    ],
    { letters: ['a', 'b'], ids: ['9007199254740993', '2', '3'] },
  );
  await onEach(t, pages, async ({ texts, parts, figure }) => {
    assert.deepEqual(await texts('#tabs .name'), ['ids', 'first, second']);
    assert.deepEqual([await figure('Rows'), await figure('Failed')], ['5', '1']);
    assert.deepEqual((await parts('.line'))[0], ['✓0', '9007199254740993', '9007199254740993']);
  });
});

test("what batches and an agent's cache saved", async (t) => {
  const rows = [...rowsOf(30), ...rowsOf(10)];
  const { server, folder, run } = await batchFixture(t, 'gpt-4o-mini', { rows });
  const report = await run(true, { agent: { cache: true } });
  await praisonai(folder, 'report', 'job', '--store', 'runs.db');
  const pages = { own: report.toHTML(), stored: readFileSync(join(folder, 'job.html'), 'utf8') };
  const { usd, listUsd } = server.bill();
  await onEach(t, pages, async ({ parts, press }) => {
    await press('#tabs button');
    const [batches, cached] = await parts('.saving');
    assert.deepEqual(
      [batches[0], cached[0], cached[2]],
      ['Batches and flex', 'Cached answers', '10 calls not made'],
    );
    for (const [[, text], expected] of [
      [batches, listUsd - usd],
      [cached, usd / 3],
    ])
      assert.ok(Math.abs(Number(text.split('$')[1]) / expected - 1) < 0.01, `${text} for ${expected}`);
  });
});

for (const shape of ['loop', 'step', 'loop that keeps no results'])
  test(`who answered, and what the cascade of a ${shape} saved`, async (t) => {
    const { agent, sort, rows, folder } = await cascadeFixture(t);
    const team = (tasks, options) => new Team({ agents: [agent], tasks, verbose: false, ...options });
    const task = {
      loop: sort,
      step: { name: 'each', team: team([sort]) },
    }[shape] ?? { ...sort, outputFile: join(folder, 'out.csv'), keepResults: false };
    const budget = { prices: { input: 100, output: 100 } };
    const { report, pages } = await pagesOf(t, team, [{ ...task, loopOver: 'rows' }], { rows }, { budget });
    const [[name, { saved, bound }]] = Object.entries(report.cascades);
    assert.ok(saved > 0);
    await onEach(t, pages, async ({ texts, parts, press }, t) => {
      if (!task.outputFile || t.name.startsWith('stored')) {
        await press(bar('sort.answered_by', 'cascade'));
        assert.deepEqual(await texts('#row-count'), [`${saved.toLocaleString('en')} of 1,200`]);
        assert.ok((await parts('.line')).every((cells) => cells[1] !== '' && cells.at(-1) === 'cascade'));
        await press('#tabs button');
      }
      const [[title, amount, note]] = await parts('.saving');
      assert.equal(title, `Cascade in ${name}`);
      // Each answer has ten tokens.
      assert.ok(Math.abs(Number(amount.replace('≈ $', '')) - saved * 0.001) < 0.006, amount);
      assert.ok(note.startsWith(`${saved.toLocaleString('en')} calls not made`), note);
      assert.ok(Math.abs(Number(/at least ([\d.]+)%/.exec(note)[1]) - 100 * bound) < 0.1, note);
    });
  });
