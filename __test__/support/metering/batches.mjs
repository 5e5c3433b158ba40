// The life of a batch, which is the same for all three providers.

import { readPrompt } from './prompts.mjs';

export const HOUR = 3_600_000;

/** Thrown by a route to answer with an HTTP error. */
export const refusal = (status, message, code) => Object.assign(new Error(message), { status, code });

export const accountOf = ({ headers }) =>
  headers['x-api-key'] ?? headers['x-goog-api-key'] ?? headers.authorization;

export const toLines = (values) => values.map((value) => `${JSON.stringify(value)}\n`).join('');

/** The values of a JSON Lines file. A line that does not parse gives null. */
export function fromLines(bytes) {
  const lines = bytes.toString().split('\n');
  return lines.filter(Boolean).map((line) => {
    try {
      return JSON.parse(line);
    } catch {
      return null;
    }
  });
}

/** The `size` items that follow the one with the id `after`, newest first. */
export function pageOf(items, after, size) {
  const newest = items.toReversed();
  const from = newest.findIndex(({ id }) => id === after) + 1;
  return { page: newest.slice(from, from + size), more: from + size < newest.length };
}

/** The same other order on every run. */
function shuffled(items) {
  const place = (at) => Math.imul(at + 1, 0x9e3779b1) >>> 0;
  return [...items.keys()].toSorted((a, b) => place(a) - place(b)).map((at) => items[at]);
}

/** A malformed row takes no room in the queue, and fails when its turn comes. */
function tokensOf({ format, body }) {
  try {
    return readPrompt(format, body).input;
  } catch {
    return 0;
  }
}
export const tokensOfRows = (rows) => rows.reduce((sum, row) => sum + tokensOf(row), 0);

export function batchStore(meter, settings, now) {
  const all = [];

  /** Starts a batch of `rows`, each `{ id, format, model, body }`. One with `errors` fails with no row tried. */
  function create({ prefix, rows, life = 24 * HOUR, errors, ...fields }) {
    let tried = 0;
    let work = Promise.resolve();
    const inTurn = (step) => (work = work.then(step));

    async function answerRows(count) {
      const rate = settings.cacheHitRate ?? 1;
      for (const row of rows.slice(tried, tried + count)) {
        if (batch.state !== 'running') return;
        const cold = Math.floor((tried + 1) * rate) === Math.floor(tried * rate);
        tried += 1;
        row.batch = batch.id;
        Object.assign(row, await meter.answer(row, { cold }));
        if (row.raw) throw new Error('A row of a batch cannot be answered with a function.');
      }
    }
    function end(state) {
      if (batch.state !== 'running') return;
      const results = shuffled(rows).filter(({ failure }) => !failure?.lost);
      Object.assign(batch, { state, results, endedAt: now() });
    }
    const batch = {
      ...fields,
      id: `${prefix}${String(all.length + 1).padStart(8, '0')}`,
      rows,
      errors,
      state: 'running',
      createdAt: now(),
      expiresAt: now() + life,
      answer: (count) => inTurn(() => answerRows(count)),
      finish: () => inTurn(() => answerRows(Infinity).then(() => end('completed'))),
      expire: () => inTurn(() => end('expired')),
      end,
    };
    all.push(batch);
    if (errors) end('failed');
    else if (!settings.hold) setTimeout(batch.finish, settings.takesMs ?? 0).unref();
    return batch;
  }

  function of(provider) {
    for (const batch of all) if (now() >= batch.expiresAt) batch.end('expired');
    return all.filter((batch) => batch.provider === provider && !batch.deleted);
  }

  return {
    all,
    settings,
    now,
    create,
    of,
    /** A list shows only the batches that were made with the caller's key. */
    listed: (provider, call) => of(provider).filter(({ account }) => account === accountOf(call)),
    running: (provider) => of(provider).filter(({ state }) => state === 'running'),
    find(provider, id) {
      const batch = of(provider).find((one) => one.id === id);
      if (!batch) throw refusal(404, `No batch has the id ${id}.`);
      return batch;
    },
    pageSize: (asked, usual) => Math.min(Number(asked ?? usual), settings.pageSize ?? Infinity),
  };
}
