import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { fixture, rejection, step } from '../support/fixture.mjs';
import { assertRefused, read, saved } from './reading.mjs';

const ROWS = [
  { id: '007', note: 'Late, ] "again" \\' },
  { id: '008', note: 'café' },
];
const PRETTY = JSON.stringify(ROWS, null, 2);
const CSV = 'id,note\n007,"Late, ] ""again"" \\"\n008,café\n';
const LINES = ROWS.map((row) => JSON.stringify(row)).join('\n');

for (const [what, [name, content]] of Object.entries({
  'an array on one line': ['a.json', JSON.stringify(ROWS)],
  'an indented array': ['a.json', `\n ${PRETTY}\n`],
  'an indented array named as JSON Lines': ['a.jsonl', PRETTY],
  'an array as PowerShell saves it': [
    'a.JSON',
    Buffer.from(`\uFEFF${PRETTY.replaceAll('\n', '\r\n')}`, 'utf16le'),
  ],
  'a gzipped array': ['a.json.gz', gzipSync(PRETTY)],
  'gzipped JSON Lines': ['a.gz', gzipSync(LINES)],
  'gzipped CSV': ['a.csv.gz', gzipSync(CSV)],
  'gzipped CSV under a plain name': ['a.csv', gzipSync(CSV)],
  'plain CSV under the name of gzip': ['a.csv.gz', CSV],
  'several gzip members': [
    'a.csv.gz',
    Buffer.concat([CSV.slice(0, 20), '', CSV.slice(20)].map((part) => gzipSync(part))),
  ],
})) {
  test(`${what} gives its rows`, async (t) => {
    const { items, inputs } = await read(t, name, content);
    assert.deepEqual(items, ROWS);
    assert.equal(inputs.join('\n'), LINES);
  });
}

test('the numbers of an array keep their digits', async (t) => {
  const content = '[{"id": 12345678901234567890, "price": 1.10}]';
  const { items, inputs } = await read(t, 'a.json', content, { description: '{{id}} {{price}}' });
  assert.deepEqual([items[0].id, inputs], [12_345_678_901_234_567_890n, ['12345678901234567890 1.10']]);
});

test('an empty array has no items, and arrays on lines of their own are JSON Lines', async (t) => {
  assert.deepEqual((await read(t, 'a.json', '[ ]')).items, []);
  assert.deepEqual((await read(t, 'a.json', '[1,2]\n[3]')).items, [[1, 2], [3]]);
});

test('an array on one line may be longer than a row', async (t) => {
  const content = JSON.stringify(Array.from({ length: 17 }, (_, id) => ({ id, text: 'a'.repeat(2 ** 20) })));
  assert.equal((await read(t, 'a.json', content, { description: '{{id}}' })).inputs.at(-1), '16');
});

for (const [what, [name, content, message, options]] of Object.entries({
  'an array that is cut short': ['a.json', PRETTY.slice(0, -2), /ends before the array is closed/],
  'a comma too many': ['a.json', '[1,\n2,\n]', /line 3: Item 3 of the array: It is missing/],
  'a comma too few': ['a.json', '[1,\n2 3]', /line 2: Item 2 of the array: It is not JSON/],
  'a second array': ['a.json', '[\n1\n]\n[2]', /line 4: There is text outside the JSON array/],
  'an item that lacks a key': [
    'a.json',
    '[{"a":1},\n{"b":2}]',
    /line 2: Item 2 .* no "a"/,
    { description: '{{a}}' },
  ],
  'an item past the limit': ['a.json', `["${'a'.repeat(2 ** 24)}"]`, /Item 1 .* limit of 16 MiB/],
  'rows inside an object': ['a.json', `{"rows": ${PRETTY}}`, /If the rows are inside an object/],
  'an array and a header': ['a.json', PRETTY, /no `header` or `separator`/, { header: true }],
  'an array and a sheet': ['a.json', PRETTY, /has no `sheet`/, { sheet: 1 }],
  'gzip that is cut short': [
    'a.csv.gz',
    gzipSync(CSV).subarray(0, -4),
    /gzip file that is damaged or cut short/,
  ],
  'gzip with a wrong checksum': ['a.csv.gz', gzipSync(CSV).fill(0, gzipSync(CSV).length - 8), /damaged/],
})) {
  test(`a file with ${what} is refused before any call`, (t) =>
    assertRefused(t, saved(t, name, content), options, message));
}

test('a gzip bomb is refused', (t) => {
  const member = gzipSync(`${'a'.repeat(2 ** 20)}\n`);
  const bomb = Buffer.concat(Array.from({ length: 1000 }, () => member));
  return assertRefused(t, saved(t, 'a.txt.gz', bomb), {}, /unpacks to more than the limit/);
});

test('a gzip file that is edited under a loop fails it', async (t) => {
  const { team } = await fixture(t);
  const content = () =>
    gzipSync(
      randomBytes(500_000)
        .toString('hex')
        .replaceAll(/.{100}/g, '$&\n'),
    );
  const inputFile = saved(t, 'a.txt.gz', content());
  const handler = ({ index }) => void (index === 0 && writeFileSync(inputFile, content()));
  const error = await rejection(team([step('rows', handler, { inputFile, header: false })]).start());
  assert.match(error.message, /It has changed since this run first read it/);
});
