// The job that the page's tests share: a help desk sorts its tickets and replies to them.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { praisonai } from '../../support/command.mjs';
import { fixture } from '../../support/fixture.mjs';
import { answer, failure, tempFolder } from '../../support/index.mjs';
import { open } from '../browser.mjs';

export const SCREENS = {
  desktop: { viewport: { width: 1280, height: 800 } },
  phone: { viewport: { width: 390, height: 800 }, isMobile: true, hasTouch: true },
};

const KINDS = [
  ['billing', 'I was charged twice for my order', 'Sorry about that. The second charge is on its way back.'],
  ['delivery', 'My parcel has not come yet', 'It left our depot today, and should be with you tomorrow.'],
  ['billing', 'The invoice has the wrong address', 'We have sent you a corrected invoice.'],
  ['returns', 'The lamp came with a cracked shade', 'A new shade is on its way. You can keep the old one.'],
  ['delivery', 'Can you leave it with a neighbour?', 'Yes. We have told the driver.'],
  ['billing', 'Why did my plan get dearer?', 'Your trial ended on Monday. You can cancel at any time.'],
  ['account', 'I cannot sign in since yesterday', 'We have sent you a link to reset your password.'],
];
const ODD_TEXTS = {
  2: 'My voucher for the Café  Zoë was refused',
  4: 'لم يصل طلبي رقم 42 بعد!',
  5: '=HYPERLINK("x", "a, b")',
};
/** By id: twenty tickets that the model refuses, each with the same words. */
export const REFUSALS = new Map(
  [404, 401, 401, 401, ...Array(8).fill(503), ...Array(8).fill(400)].map((status, at) => [
    10 + 9 * at,
    status,
  ]),
);

export function ticketsOf(length) {
  return Array.from({ length }, (_, id) => ({
    id,
    channel: ['email', 'chat', 'email', 'phone', 'email'][id % 5],
    text: ODD_TEXTS[id] ?? `${KINDS[id % 7][1]} (order ${4000 + id})`,
    topic: KINDS[id % 7][0],
    urgent: id % 4 === 0,
  }));
}

function script(prompt) {
  const id = Number(/ticket (\d+)/.exec(prompt)[1]);
  const usage = { prompt_tokens: 1000, completion_tokens: 20, prompt_tokens_details: { cached_tokens: 800 } };
  if (prompt.includes('Reply to'))
    return answer(KINDS[id % 7][2], { usage: { ...usage, completion_tokens: 120 } });
  if (REFUSALS.has(id)) return failure(REFUSALS.get(id), { message: 'The request could not be served.' });
  return answer(JSON.stringify({ topic: KINDS[id % 7][0], urgent: id % 4 === 0 }), { usage });
}

const Sorted = {
  type: 'object',
  properties: { topic: { enum: ['billing', 'delivery', 'returns', 'account'] }, urgent: { type: 'boolean' } },
  required: ['topic', 'urgent'],
};
const STEPS = [
  { name: 'sort', description: 'Sort ticket {{id}}: {{text}}', outputSchema: Sorted, maxRetries: 0 },
  { name: 'reply', description: 'Reply to ticket {{id}}: {{text}}' },
];

/** Runs `tasks` under a `runId`, and gives the report with both of its pages. */
export async function pagesOf(t, team, tasks, variables, options) {
  const cwd = tempFolder(t);
  const job = team(tasks, { store: `sqlite:${join(cwd, 'runs.db')}`, ...options });
  const report = await job.run(variables, { runId: 'tickets' });
  await praisonai(cwd, 'report', 'tickets', '--store', 'runs.db');
  return { report, pages: { own: report.toHTML(), stored: readFileSync(join(cwd, 'tickets.html'), 'utf8') } };
}

/** `shape` is `'paired loops'` or `'row team'`. */
export async function desk(t, shape, length) {
  const { team } = await fixture(t, script);
  const inputFile = join(tempFolder(t), 'tickets.csv');
  const lines = ticketsOf(length).map(
    ({ id, channel, text }) => `${id},${channel},"${text.replaceAll('"', '""')}"`,
  );
  writeFileSync(inputFile, ['id,channel,text', ...lines].join('\n'));
  const loop = { inputFile, concurrency: 4 };
  const tasks =
    shape === 'row team'
      ? [{ name: 'each', ...loop, team: team(STEPS) }]
      : STEPS.map((step) => ({ ...step, ...loop }));
  return pagesOf(t, team, tasks, undefined, {
    budget: { prices: { input: 1, output: 5, cachedInput: 0.1 } },
  });
}

export async function openReport(t, html, options) {
  const { page, troubles } = await open(t, html, options);
  page.setDefaultTimeout(30_000);
  await page.waitForSelector('#status .pill');
  const texts = (selector) => page.locator(selector).allTextContents();
  return {
    page,
    troubles,
    texts,
    figure: (name) => page.locator(`#figures dt:text-is("${name}") + dd`).textContent(),
    press: (selector) => page.locator(selector).first()[options?.hasTouch ? 'tap' : 'click'](),
    /** The text of each child of each match. */
    parts: (selector) =>
      page
        .locator(selector)
        .evaluateAll((all) => all.map((one) => [...one.children].map((part) => part.textContent))),
  };
}
