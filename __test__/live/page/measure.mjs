// Prints the size and speed of the page of a large loop. `ROWS` and `LOOPS` say how large.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Agent, Team } from 'praisonai';
import { praisonai } from '../../support/command.mjs';
import { tempFolder } from '../../support/index.mjs';
import { openReport, SCREENS, ticketsOf } from './desk.mjs';

const { ROWS = 100_000, LOOPS = 1 } = process.env;
const RULES = 'Give the topic of this ticket, and say whether it is urgent. '.repeat(4);

async function timed(name, work) {
  const start = performance.now();
  const result = await work();
  console.log(`${name}: ${Math.round(performance.now() - start)} ms`);
  return result;
}

test('measure', async (t) => {
  const [cwd, tickets] = [tempFolder(t), ticketsOf(Number(ROWS))];
  const inputFile = join(cwd, 'tickets.jsonl');
  writeFileSync(
    inputFile,
    tickets.map(({ id, channel, text }) => JSON.stringify({ id, channel, text })).join('\n'),
  );
  const generateText = async ({ messages }) => {
    const { topic, urgent } = tickets[/Ticket (\d+)/.exec(messages.at(-1).content)[1]];
    return { text: JSON.stringify({ topic, urgent }), usage: { inputTokens: 90, outputTokens: 12 } };
  };
  const description = `${RULES}Ticket {{id}}: {{text}}`;
  const report = await new Team({
    agents: [new Agent({ instructions: 'Sort.', llm: { generateText } })],
    tasks: Array.from({ length: Number(LOOPS) }, (_, at) => ({ name: `sort${at}`, description, inputFile })),
    store: `sqlite:${join(cwd, 'runs.db')}`,
    verbose: false,
  }).run(undefined, { runId: 'r' });
  const html = await timed('toHTML()', () => report.toHTML());
  await timed('the command', () => praisonai(cwd, 'report', 'r', '--store', 'runs.db'));
  console.log(
    `${report.status}; MB: ${html.length / 1e6} and ${readFileSync(join(cwd, 'r.html')).length / 1e6}`,
  );
  for (let round = 0; round < 3; round++) {
    const { page } = await openReport(t, html, SCREENS.desktop);
    console.log(`shown: ${Math.round(await page.evaluate('performance.now()'))} ms`);
    for (const [name, act] of Object.entries({
      filter: "document.querySelector('.chart .value').click()",
      unfilter: "document.querySelector('.chip').click()",
      sort: "document.querySelector('#head [title=text]').click()",
      download: "document.querySelector('#download').click()",
      search:
        "Object.assign(document.querySelector('#row-search'), { value: 'order 54321' }).dispatchEvent(new Event('input'))",
    }))
      await timed(name, () => page.evaluate(act));
    await page.close();
  }
});
