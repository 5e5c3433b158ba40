import { readFileSync } from 'node:fs';
import { peakRssMib, timed, watched } from '../harness/meters.mjs';

export const title = 'a cascade at 95% agreement, with labels standing in for the model';
export const adapter = 'cascade';
export const cases = [
  ...[10_000, 100_000].map((rows) => ({ label: `${rows} generated rows`, rows })),
  ...(process.env.BENCH_LABELLED?.split(',') ?? []).map((file) => ({
    label: file.split(/[\\/]/).at(-1),
    file,
  })),
];
export const metrics = {
  asked: { label: 'rows asked about, %', goal: { limit: 30 } },
  wrong: { label: 'rows that differ from the model, %', goal: { limit: 5 } },
  cpuUs: { label: 'CPU µs per row' },
  extraUs: { label: 'of which more than with no cascade', goal: { limit: 1000 } },
  stallMs: { label: 'longest stall, ms' },
  rssMib: { label: 'peak RSS, MiB' },
};

let seed = 7;
const random = () => (seed = (seed * 48_271) % 2_147_483_647) / 2_147_483_647;
const word = (rank) => `w${rank.toString(36)}x`;

/** 30 words by Zipf's law, of which about one in five comes from the vocabulary of one of 20 classes. */
function generated(rows) {
  return Array.from({ length: rows }, () => {
    const label = Math.floor(20 * random() ** 2);
    const next = () =>
      random() < 0.2 ? 50_000 + label * 300 + Math.floor(400 ** random()) : Math.floor(50_000 ** random());
    return [Array.from({ length: 30 }, () => word(next())).join(' '), `class ${label}`];
  });
}

/** A CSV file with a header, a text and a label. */
function labelled(file) {
  const records = readFileSync(file, 'utf8').matchAll(/^("(?:[^"]|"")*"|[^,\n]*),(.*?)\r?$/gm);
  const unquoted = (cell) =>
    cell
      .replace(/^"([^]*)"$/, '$1')
      .replaceAll('""', '"')
      .trim();
  return Array.from(records, ([, text, label]) => [unquoted(text), unquoted(label)]).slice(1);
}

export async function measure({ sortRows }, { rows, file }) {
  const records = file ? labelled(file) : generated(rows);
  const [texts, byText] = [records.map(([text]) => text), new Map(records)];
  const run = (cascade) =>
    sortRows(texts, [...new Set(byText.values())], (text) => byText.get(text), cascade);
  const { result: report, cpuUs, stallMs } = await watched(() => run(true));
  const rssMib = peakRssMib();
  if (report.status !== 'completed') throw report.tasks.find(({ error }) => error).error;
  const plain = await timed(() => run(false));
  const wrong = report.tasks.filter(({ parsed }, at) => parsed.label !== byText.get(texts[at])).length;
  return {
    asked: (100 * report.usage.requests) / texts.length,
    wrong: (100 * wrong) / texts.length,
    cpuUs: cpuUs / texts.length,
    extraUs: (cpuUs - plain.cpuUs) / texts.length,
    stallMs,
    rssMib,
  };
}
