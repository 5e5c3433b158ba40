// Runs every `js` block of the README and the manual as a whole program, in an empty folder, against a mock model.
//
// Words after a fence's language, which renderers do not show, say more:
//   ```csv file=orders.csv   is written to that folder for every later program on the page
//   ```text output           is exactly what the program before it prints
//   ```js needs=worker.mjs   runs in live/docs.test.mjs, beside that program and a Redis server

import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, test } from 'node:test';
import { checkProgram, FENCE, pages, programsOf, read } from './support/docs.mjs';
import { packageRoot } from './support/index.mjs';

describe('programs in the docs', { concurrency: 3 }, () => {
  for (const program of pages.flatMap(programsOf))
    if (!program.needs) test(`${program.place} runs`, (t) => checkProgram(t, program));
});

test('every relative link in the docs leads to a file', () => {
  for (const page of pages) {
    const prose = read(page).replace(FENCE, '');
    for (const [, target] of prose.matchAll(/\]\((?!\w+:)([^)#]+)[^)]*\)/g)) {
      assert.ok(existsSync(join(packageRoot, dirname(page), target)), `${page} links to ${target}`);
    }
  }
});

test('docs/errors.md has a row for each error code, and for no other', () => {
  const codes = read('index.d.ts')
    .match(/type ErrorCode =([^;]*)/)[1]
    .match(/[A-Z_]+/g);
  const rows = read('docs/errors.md').match(/(?<=^\| `)[A-Z_]+(?=` \|)/gm);
  assert.deepEqual(rows.toSorted(), codes.toSorted());
});
