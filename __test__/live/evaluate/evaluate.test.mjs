// An evaluation on the real model, and its page in a browser.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { evaluate, Team } from 'praisonai';
import { tempFolder } from '../../support/index.mjs';
import { open } from '../browser.mjs';
import { liveAgent } from '../local-model.mjs';

const THINGS = [
  'lamp',
  'kettle',
  'jacket',
  'desk',
  'radio',
  'bicycle',
  'blender',
  'tent',
  'watch',
  'printer',
];
const COMPLAINTS = {
  billing: [
    'You charged my card twice for the #.',
    'The invoice for my # has the wrong total.',
    'Why did I pay more for the # than the price shown?',
    'My discount was not taken off the #.',
  ],
  delivery: [
    'My # has still not arrived.',
    'The courier left the # at the wrong house.',
    'When will the # be shipped?',
    'Tracking for my # has not moved in a week.',
  ],
  defect: [
    'The # broke on the first day.',
    'There is a crack in my new #.',
    'A part of the # came loose when I used it.',
    'The # is faulty and smells of burning.',
  ],
};

/** 120 tickets, sorted by label, so the first rows alone would mislead. */
const rows = Object.entries(COMPLAINTS).flatMap(([label, texts]) =>
  texts.flatMap((text) => THINGS.map((thing) => ({ text: text.replace('#', thing), label }))),
);

const EXPLAINED = `Sort a customer's ticket by topic.
billing: charges, invoices, prices and discounts
delivery: shipping, couriers and parcels that are late
defect: a product that is broken or faulty

Ticket: {{item.text}}`;

test('two prompts are scored on a real model, and the full run reuses the answers', async (t) => {
  const topic = { type: 'string', enum: Object.keys(COMPLAINTS) };
  const outputSchema = {
    type: 'object',
    properties: { topic },
    required: ['topic'],
    additionalProperties: false,
  };
  const sort = {
    name: 'sort',
    description: 'Sort this ticket: {{item.text}}',
    loopOver: 'rows',
    outputSchema,
  };
  const store = `sqlite:${tempFolder(t)}/runs.db`;
  const team = new Team({
    agents: [liveAgent()],
    tasks: [{ ...sort, concurrency: 1 }],
    store,
    verbose: false,
  });

  const { variants, available, toHTML } = await evaluate(team, {
    task: 'sort',
    expected: { topic: '{{label}}' },
    sample: 60,
    variants: { current: {}, explained: { description: EXPLAINED } },
    input: { rows },
    runId: 'tickets',
    verbose: true,
  });
  assert.deepEqual([available, variants.current.rows, variants.explained.rows], [120, 60, 60]);

  const report = await team.run({ rows }, { runId: 'tickets' });
  const isRight = ({ index, parsed }) => parsed?.topic === rows[index].label;
  const reused = report.tasks.filter(({ resumed }) => resumed);
  assert.deepEqual(
    [reused.length, reused.filter(isRight).length],
    [60 - variants.current.failed, variants.current.correct],
  );
  t.diagnostic(`The full run of current got ${report.tasks.filter(isRight).length} of 120 right.`);

  for (const width of [390, 1280]) {
    const { page, troubles } = await open(t, toHTML(), { viewport: { width, height: 800 } });
    for (const summary of await page.locator('summary').all()) await summary.click();
    assert.deepEqual(await page.locator('h2').allTextContents(), ['current', 'explained']);
    assert.equal(
      await page.locator('details dl:visible').count(),
      120 - variants.current.correct - variants.explained.correct,
    );
    assert.deepEqual([await page.evaluate('document.documentElement.scrollWidth'), troubles], [width, []]);
  }
});
