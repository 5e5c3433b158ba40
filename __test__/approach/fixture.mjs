import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { tempFolder } from '../support/index.mjs';
import { chat, formatFixture } from '../support/formats/index.mjs';

export const no = (critique) => JSON.stringify({ critique, satisfied: false });
export const YES = JSON.stringify({ critique: 'Fine.', satisfied: true });
export const planOf = (...steps) => JSON.stringify({ steps });

/** As `formatFixture`. `job()` is one call of a stored run, and `sent()` gives each request's body as text. */
export async function fixture(t, script, format = chat) {
  const made = await formatFixture(t, format, script);
  const store = `sqlite:${join(tempFolder(t), 'runs.db')}`;
  return {
    ...made,
    store,
    sent: () => made.bodies().map((body) => JSON.stringify(body)),
    job: (task, { agent, approvals, ...team } = {}) =>
      made.run({ description: 'Write.', ...task }, agent, { store, ...team }, { runId: 'job', approvals }),
  };
}

/** The rows that a run page holds. */
export function pageRows(html) {
  const blocks = html.matchAll(/<script type="application\/gzip">([^<]*)</g);
  return [...blocks].slice(1).flatMap(([, text]) => JSON.parse(gunzipSync(Buffer.from(text, 'base64'))));
}
