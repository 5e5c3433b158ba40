import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { checkAll } from '../harness/check.mjs';
import { timed } from '../harness/meters.mjs';
import { median } from '../harness/stats.mjs';

const PASSAGES = 100_000;
const WORDS_EACH = 50;
const VOCABULARY = 50_000;
const QUERIES = 100;

export const title = 'search of 100,000 passages in a file, by words';
export const adapter = 'passages';
export const cases = [{}];
export const metrics = {
  questionMs: { label: 'a question, ms', goal: { limit: 5 } },
  commonMs: { label: 'with the 10 commonest words, ms', goal: { limit: 5 } },
  promptMs: { label: 'a prompt of 1,000 words, ms', goal: { limit: 10 } },
  addMs: { label: 'add all, ms' },
  reopenMs: { label: 'reopen and search once, ms' },
};

let seed = 7;
const random = () => (seed = (seed * 48_271) % 2_147_483_647) / 2_147_483_647;
// No word is on the list of English fillers, so even the commonest has to be scored.
const word = (rank) => `w${rank.toString(36)}x`;
/** Follows Zipf's law, as prose does: the commonest word is in nearly every passage. */
const prose = (length) => Array.from({ length }, () => word(Math.floor(VOCABULARY ** random()))).join(' ');

export async function measure({ open }) {
  const documents = Array.from({ length: PASSAGES }, (_, n) => ({
    id: String(n),
    content: `${prose(WORDS_EACH)} order${n}`,
  }));
  const targets = Array.from({ length: QUERIES }, () => documents[Math.floor(random() * PASSAGES)]);
  const question = ({ content }) => `What is the ${content.split(' ').slice(-6).join(' ')}?`;
  const commonest = Array.from({ length: 10 }, (_, rank) => word(rank + 1)).join(' ');

  async function search(store, queryOf, asked = targets) {
    const runs = [];
    for (const query of asked.map(queryOf)) runs.push(await timed(() => store.best(query)));
    checkAll(
      runs.map(({ result }) => result),
      asked.length,
      (index) => asked[index].id,
    );
    return median(runs.map(({ wallMs }) => wallMs));
  }

  const folder = mkdtempSync(join(tmpdir(), 'praisonai-bench-'));
  try {
    let store = open(join(folder, 'passages.db'));
    const figures = {
      addMs: (await timed(() => store.add(documents))).wallMs,
      questionMs: await search(store, question),
      commonMs: await search(store, (target) => `${commonest} ${question(target)}`),
      promptMs: await search(store, ({ content }) => `${prose(1000 - WORDS_EACH)} ${content}`),
    };
    store.close();
    const reopened = await timed(() =>
      search((store = open(join(folder, 'passages.db'))), question, [targets[0]]),
    );
    store.close();
    return { ...figures, reopenMs: reopened.wallMs };
  } finally {
    rmSync(folder, { recursive: true });
  }
}
