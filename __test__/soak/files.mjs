// Loops over files of each format, and over folders of attachments.

import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { ods, xlsx } from '../files/workbooks/write.mjs';
import { pdfOf } from '../support/formats/pdf.mjs';
import { question, textFor } from './script.mjs';
import { checkReport, itemsOf, team } from './shared.mjs';

const csv = (tags) => ['tag,place', ...tags.map((tag, at) => `${tag},${at}`)].join('\n');
const json = (tags) => JSON.stringify(tags.map((tag) => ({ tag })));
const odsRow = (text) =>
  `<table:table-row><table:table-cell><text:p>${text}</text:p></table:table-cell></table:table-row>`;

/** Each writes a column `tag`, in a form that shows when it has been cut short. */
const WRITERS = Object.entries({
  'rows.csv.gz': (tags) => gzipSync(csv(tags)),
  'rows.json': (tags) => Buffer.from(json(tags)),
  'rows.json.gz': (tags) => gzipSync(json(tags)),
  'rows.xlsx': (tags) => xlsx([{ rows: ['tag', ...tags].map((tag) => [tag]) }]),
  'rows.ods': (tags) => ods(['tag', ...tags].map(odsRow).join('')),
});

async function inFolder(job, files, use) {
  const folder = join(job.folder, job.tag);
  for (const [name, content] of files) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  await use(folder).finally(() => rmSync(folder, { recursive: true }));
}

/** From file to file. One in five is cut short, and must be refused before any call. */
export function rowsOfFile(job) {
  const { random, signal, agent } = job;
  const [items, [name, write], isCut] = [itemsOf(job), random.pick(WRITERS), random.oneIn(5)];
  const whole = write(items);
  const content = isCut ? whole.subarray(0, 8 + random.below(whole.length - 8)) : whole;
  return inFolder(job, [[name, content]], async (folder) => {
    const [inputFile, outputFile] = [join(folder, name), join(folder, 'out.jsonl')];
    const tasks = [{ description: question('text', '{{tag}}'), inputFile, outputFile }];
    const report = await team(agent(), tasks).run(undefined, { signal });
    if (isCut) {
      assert.equal(report.usage.requests, 0);
      if (!signal.aborted) assert.equal(report.tasks[0].error.code, 'BAD_FILE');
      return;
    }
    checkReport(job, report, items.length, ({ index }) => textFor(items[index]));
    if (report.status !== 'completed') return;
    const rows = readFileSync(outputFile, 'utf8')
      .trimEnd()
      .split('\n')
      .map((line) => JSON.parse(line));
    assert.deepEqual(
      rows.map(({ tag, output }) => [tag, output]),
      items.map((tag) => [tag, textFor(tag)]),
    );
  });
}

/** Several times what a reader takes ahead, so that a loop which ends early leaves it in the middle. */
const LONG = Array.from({ length: 150 }, (_, at) => `${at}.`.padEnd(1500, 'x'));
const LONG_FILES = WRITERS.map(([name, write]) => [name, write(LONG)]);

export function longFile(job) {
  const { random, signal, agent } = job;
  const [[name, content], limit] = [random.pick(LONG_FILES), 1 + random.below(random.pick([5, LONG.length]))];
  return inFolder(job, [[name, content]], async (folder) => {
    const tasks = [
      { description: '{{tag}}', inputFile: join(folder, name), limit, handler: ({ item }) => item.tag },
    ];
    checkReport(
      job,
      await team(agent(), tasks).run(undefined, { signal }),
      limit,
      ({ index }) => LONG[index],
    );
  });
}

/** The question is only in the attached file, so an answer shows which file was sent. */
export function attachments(job) {
  const { random, signal, agent } = job;
  const items = itemsOf(job);
  const files = items.map((tag, at) =>
    random.oneIn(2)
      ? [`${at}/a.txt`, question('text', tag)]
      : [`${at}.PDF`, pdfOf(1 + random.below(3), question('text', tag))],
  );
  return inFolder(job, [...files, ['.hidden.txt', ''], ['other.csv', '']], async (folder) => {
    const tasks = [
      { description: 'Answer.', inputFiles: `${folder}/**/*.{txt,pdf}`, attachments: ['{{path}}'] },
    ];
    const report = await team(agent(), tasks).run(undefined, { signal });
    checkReport(job, report, items.length, ({ index }) => textFor(items[index]));
  });
}
