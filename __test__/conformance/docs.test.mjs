// Runs every `js` block of the README and the manual as a whole program, in an empty folder, against a mock model.
//
// Words after a fence's language, which renderers do not show, say more:
//   ```csv file=orders.csv   is written to that folder for every later program on the page
//   ```text output           is exactly what the program before it prints
//   ```js needs=worker.mjs   runs in live/docs.test.mjs, beside that program and a Redis server
//
// The tutorial's files are run by tutorial.test.mjs. `ts` blocks belong in the recipes, where recipes.test.mjs
// checks their types and runs them.

import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { dirname, extname, join } from 'node:path';
import { describe, test } from 'node:test';
import { checkProgram, FENCE, fileIn, isWalkthrough, pages, programsOf, read } from '../support/docs.mjs';
import { packageRoot } from '../support/index.mjs';

describe('programs in the docs', { concurrency: 3 }, () => {
  for (const program of pages.flatMap(programsOf))
    if (!program.needs) test(`${program.place} runs`, (t) => checkProgram(t, program));
});

const linkedPages = [...pages, 'CHANGELOG.md', 'examples/README.md'];
const proseOf = (page) => read(page).replace(FENCE, '');

/** The anchors that GitHub gives a page's headings. */
function anchorsOf(page) {
  return Array.from(proseOf(page).matchAll(/^#+ (.*)/gm), ([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  );
}

test('every block of JavaScript in the docs is a program, or a file that one uses', () => {
  for (const page of pages.filter((one) => !isWalkthrough(one))) {
    const programs = programsOf(page);
    const uses = programs.flatMap(({ needs, files }) => [needs, ...Object.values(files)]).join('\n');
    for (const { 2: language, 3: words } of read(page).matchAll(FENCE)) {
      assert.match(language, /^(js|sh|text|json|csv|markdown)$/, `${page} has a block that is not run`);
      const file = fileIn(words);
      const isUsed = (name) => uses.includes(name) || uses.includes(`*${extname(name)}`);
      if (file) assert.ok(isUsed(file), `No program on ${page} uses ${file}`);
    }
  }
});

test('every block of code in the tutorial and the recipes names its file', () => {
  for (const page of pages.filter(isWalkthrough))
    for (const { 2: language, 3: words } of read(page).matchAll(FENCE))
      assert.ok(/^(sh|text)$/.test(language) || fileIn(words), `${page} has a block that is not run`);
});

test('the README links to every page of the manual', () => {
  const readme = read('README.md');
  for (const page of pages.slice(1)) assert.ok(readme.includes(`](${page}`), page);
});

test('every relative link in the docs leads to a file, and to a heading if it names one', () => {
  for (const page of linkedPages) {
    for (const [, path, anchor] of proseOf(page).matchAll(/\]\((?!\w+:)([^)#]*)(?:#([^)]*))?\)/g)) {
      const target = path ? join(dirname(page), path) : page;
      assert.ok(existsSync(join(packageRoot, target)), `${page} links to ${path}`);
      if (anchor) assert.ok(anchorsOf(target).includes(anchor), `${page} links to ${path}#${anchor}`);
    }
  }
});

test('every source path that the docs name exists', () => {
  for (const page of pages)
    for (const [path] of proseOf(page).matchAll(/(?<=`)(js|src)\/(?!praisonai-ts)[^`]*(?=`)/g))
      assert.ok(existsSync(join(packageRoot, path)), `${page} names ${path}`);
});

test('docs/reference/errors.md has a row for each error code, and for no other', () => {
  const codes = read('index.d.ts')
    .match(/type ErrorCode =([^;]*)/)[1]
    .match(/[A-Z_]+/g);
  const rows = read('docs/reference/errors.md').match(/(?<=^\| `)[A-Z_]+(?=` \|)/gm);
  assert.deepEqual(rows.toSorted(), codes.toSorted());
});
