import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Task } from 'praisonai';
import { ask, fixture, rejection, step } from '../support/fixture.mjs';
import { tempFolder } from '../support/index.mjs';
import { assertRefused, read, saved } from './reading.mjs';
import { ods, xlsx, zip } from './workbooks/write.mjs';
import { CELLS, SHEETS } from './workbooks/source.mjs';

const byLibreOffice = (format) => readFileSync(join(import.meta.dirname, 'workbooks', `orders.${format}`));
const table = (...rows) => xlsx([{ rows }]);
const HEADER = { header: true };

for (const [what, content] of Object.entries({
  'a program': xlsx(SHEETS),
  ...Object.fromEntries(
    ['xlsx', 'xls', 'ods'].map((format) => [`LibreOffice as ${format}`, byLibreOffice(format)]),
  ),
})) {
  test(`cells saved by ${what} are read as they look`, async (t) => {
    const { items, notices } = await read(t, 'a.xlsx', content, { sheet: 'Cells', ...HEADER });
    assert.deepEqual(
      items,
      Object.entries(CELLS).map(([Kind, [, Cell]]) => ({ Kind, Cell })),
    );
    assert.deepEqual(notices, ['Cell B30 is the first with an error, and is read as "#DIV/0!".']);
  });

  test(`a table saved by ${what} is found below a title, with its merged cells`, async (t) => {
    const { items, notices } = await read(t, 'a', content, { sheet: 'orders', description: '{{zip}}' });
    const sevens = { Land: '', Zip: '7', Share: '7', Note: '7' };
    assert.deepEqual(items, [
      { Land: 'US', Zip: '00501', Share: '100%', Note: 'Late' },
      { Land: 'US', Zip: '00501', Share: '100%', Note: '' },
      sevens,
      sevens,
    ]);
    assert.match(notices.join(), /^Line 6 is the first that shares a merged cell/);
  });

  test(`a sheet saved by ${what} is chosen by name or by its visible tab`, async (t) => {
    const first = async (sheet) => (await read(t, 'a.xls', content, { sheet, header: false })).items[0];
    assert.deepEqual(await first(1), ['Kind', 'Cell']);
    assert.equal(await first(2), undefined);
    assert.equal(await first('Lists'), 'Secret');
    const path = saved(t, 'a.xls', content);
    const list = String.raw`Set .sheet. to one of "Cells", "Lists" \(hidden\), "Blank" \(empty\), "Orders"\.`;
    await assertRefused(t, path, {}, new RegExp(`Several sheets hold data. ${list}`));
    await assertRefused(t, path, { sheet: 'March' }, new RegExp(`no sheet "March". ${list}`));
    await assertRefused(t, path, { sheet: 4 }, /no sheet number 4/);
  });

  test(`a workbook saved by ${what} and cut short is refused`, (t) =>
    assertRefused(
      t,
      saved(t, 'a.xlsx', content.subarray(0, content.length / 2)),
      { sheet: 1 },
      /damaged or cut short/,
    ));
}

test('the only visible sheet with data needs no option', async (t) => {
  const content = xlsx([{ rows: [[' ']] }, { hidden: true, rows: [['x']] }, { rows: [['Id'], [1]] }]);
  assert.deepEqual(await read(t, 'a.xlsx', content, HEADER), {
    items: [{ Id: '1' }],
    inputs: ['1'],
    notices: [],
  });
});

test('dates count from 1904 where the workbook says so, and durations do not', async (t) => {
  const rows = [
    [
      { format: 'd/m/y', value: 44_620 },
      { format: '[h]:mm', value: 1.5 },
      { format: 'h:mm', value: -0.25 },
    ],
  ];
  const { items } = await read(t, 'a.xlsx', xlsx([{ rows }], { date1904: true }), { header: false });
  assert.deepEqual(items, [['2026-03-01', '36:00:00', '-06:00:00']]);
});

test('a formula whose value is 0 is read', async (t) => {
  const { items } = await read(t, 'a.xlsx', table([{ formula: '1-1', value: 0 }]), { header: false });
  assert.deepEqual(items, ['0']);
});

test('an .xls file whose formulas have no values gets a notice', async (t) => {
  const content = byLibreOffice('xls');
  // Each Formula record in column B gets 0 for its value.
  const starts = content
    .toString('latin1')
    .matchAll(new RegExp(String.raw`\x06\x00.\x00.\x00\x01\x00`, 'gs'));
  for (const { index } of starts) content.fill(0, index + 10, index + 18);
  const { notices } = await read(t, 'a.xls', content, { sheet: 'Cells', ...HEADER });
  assert.match(notices.join(), /Every formula in the sheet is empty or 0/);
});

test('CSV under the name of a workbook is read as CSV', async (t) => {
  assert.deepEqual((await read(t, 'a.xls', 'Id,Note\n007,Hi\n')).items, [{ Id: '007', Note: 'Hi' }]);
});

const cell = (content, attributes = '') => `<table:table-cell ${attributes}>${content}</table:table-cell>`;
const row = (cells, repeats = 1) =>
  `<table:table-row table:number-rows-repeated="${repeats}">${cells}</table:table-row>`;
const X = '<text:p>x</text:p>';
const across = (columns) => `table:number-columns-repeated="${columns}"`;

test('comments, drawings and a million formatted rows are not data', async (t) => {
  const noted = `<office:annotation>${X}</office:annotation><text:p>a<text:tab/>b</text:p><draw:frame>${X}</draw:frame>`;
  const content = ods(row(cell(noted) + cell('', across(16_383))) + row(cell('', across(16_384)), 1_048_575));
  assert.deepEqual((await read(t, 'a.ods', content, { header: false })).items, ['a\tb']);
});

/** `content` with the first `from` overwritten by `to`. */
function patched(content, from, to) {
  const copy = Buffer.from(content);
  Buffer.from(to).copy(copy, copy.indexOf(from));
  return copy;
}

const many = Array.from({ length: 300 }, (_, at) => [at, at]);
const FAULTS = {
  'a formula with no value': [
    table(['a', 'b'], ...many, [1, { formula: 'A1' }]),
    /formula in cell B302 was saved without/,
  ],
  'formulas that await their calculation': [
    xlsx([{ rows: [['a'], [{ formula: '1+1', value: 0 }]] }], { calculateOnLoad: true }),
    /formula in cell A2 was saved without/,
  ],
  'an OpenDocument formula with no value': [
    ods(row(cell(X) + cell('', 'table:formula="of:=1"'))),
    /formula in cell B1/,
  ],
  'data only in a hidden sheet': [
    xlsx([{ rows: [] }, { hidden: true, rows: [['a']] }]),
    /Only hidden sheets hold data/,
  ],
  'a damaged letter': [
    patched(xlsx([{ rows: [['Hello']] }], { level: 0 }), 'Hello', 'J'),
    /damaged .*checksum/i,
  ],
  // The record that says so takes the place of the second one.
  'a password, as .xls': [
    patched(byLibreOffice('xls'), Buffer.from([0xe1, 0, 2, 0]), [0x2f]),
    /protected by a password/,
  ],
  'a password, as .ods': [
    ods('', { 'META-INF/manifest.xml': '<manifest:encryption-data/>' }),
    /protected by a password/,
  ],
  'the binary format': [zip({ 'xl/workbook.bin': '' }), /\.xlsb\), which is not read/],
  'the content of another archive': [zip({ 'a.csv': 'a,b' }), /a \.zip file, not text/],
  'HTML for content': ['\n<html><table><tr><td>1</td></tr></table></html>', /It is HTML or XML/],
  'no content': ['', /it is empty/],
  'a separator': [table(['a']), /no `separator` or `encoding`/, { separator: ';' }],
  'an encoding': [table(['a']), /no `separator` or `encoding`/, { encoding: 'utf-8' }],
  'text for content, and a sheet': ['a,b\n', /not a workbook, so it has no `sheet`/, { sheet: 1 }],
  'no such column': [
    table([], ['a', 'b'], [1, 2]),
    /line 2: There is no column "c".* for a whole row\./,
    { description: '{{c}}' },
  ],
  'too many columns': [ods(row(cell(X, across(4e9)))), /limit of 16384 columns/],
  'too many rows': [ods(row(cell(X), 4e9)), /limit of 16777216 rows/],
  'too many cells': [ods(row(cell(X) + cell('', across(16_000)) + cell(X), 1e6)), /limit of 250000000 cells/],
  'a text repeated without end': [
    ods(row(cell(`<text:p>${'x'.repeat(1e5)}</text:p>`), 1e6)),
    /unpacks to more than the limit/,
  ],
  'spaces without end': [ods(row(cell('<text:p><text:s text:c="4000000000"/></text:p>'))), /limit of 16 MiB/],
};

for (const [what, [content, message, options]] of Object.entries(FAULTS)) {
  test(`a workbook with ${what} is refused before any call`, (t) =>
    assertRefused(t, saved(t, 'a.xls', content), options, message));
}

test('a zip bomb is refused', (t) => {
  const bomb = zip({ 'xl/workbook.xml': Buffer.alloc(257 << 20) }, { level: 6 });
  return assertRefused(t, saved(t, 'a.xlsx', bomb), {}, /unpacks to more than the limit/);
});

test('sheet is a name or a number from 1', () => {
  for (const sheet of [0, 1.5, '', true]) {
    assert.throws(() => new Task({ description: 'a', inputFile: 'a.xlsx', sheet }), /sheet/);
  }
});

test('loops are paired over one sheet however it is named, and not over two', async (t) => {
  const { team } = await fixture(t);
  const inputFile = saved(
    t,
    'a.xlsx',
    xlsx([{ name: 'A', rows: [['a1'], ['a2']] }, { rows: [['b1'], ['b2']] }]),
  );
  const after = (sheet) =>
    team([
      step('first', ({ item }) => item, { inputFile, header: false, sheet: 'A' }),
      step('second', ({ previousResult }) => previousResult, {
        inputFile,
        header: false,
        sheet,
        dependsOn: ['first'],
      }),
    ]).start();
  assert.deepEqual((await after(1)).slice(2), ['a1', 'a2']);
  assert.deepEqual((await after(2)).slice(2), ['a1\n\na2', 'a1\n\na2']);
});

test('a workbook that is edited under a loop fails it', async (t) => {
  const { team } = await fixture(t);
  const holding = (mark) =>
    xlsx([{ rows: Array.from({ length: 5000 }, () => [mark.repeat(300)]) }], { level: 0 });
  const inputFile = saved(t, 'a.xlsx', holding('a'));
  const seen = new Set();
  const handler = ({ item, index }) => {
    if (index === 0) writeFileSync(inputFile, holding('b'));
    seen.add(item[0]);
  };
  const error = await rejection(team([step('rows', handler, { inputFile, header: false })]).start());
  assert.match(error.message, /It has changed since this run first read it/);
  assert.deepEqual([...seen], ['a']);
});

test('a sheet goes to an output file, and a resume pays only for its new row', async (t) => {
  const { server, team } = await fixture(t);
  const folder = tempFolder(t);
  const [inputFile, outputFile] = [join(folder, 'a.xlsx'), join(folder, 'out.csv')];
  const rows = [
    ['Zip', 'Note'],
    [{ format: '00000', value: 501 }, 'Late'],
  ];
  const make = () =>
    team([ask('reply', { description: '{{note}}', inputFile, outputFile })], {
      store: `sqlite:${join(folder, 'runs.db')}`,
    });
  writeFileSync(inputFile, table(...rows));
  await make().start({}, { runId: 'march' });
  writeFileSync(inputFile, table(...rows, [2, 'Lost']));
  await make().start({}, { runId: 'march' });
  assert.equal(server.requests.length, 2);
  assert.match(readFileSync(outputFile, 'utf8'), /"Zip","Note",.*\r\n00501,"Late",.*\r\n2,"Lost",/);
});

test('a negative number that only its colour shows keeps its sign, and a time with dots its hour', async (t) => {
  const sums = table(['Sum'], ...[-59, 59].map((value) => [{ format: '0.00;[Red]0.00', value }]));
  assert.deepEqual((await read(t, 'a.xlsx', sums, HEADER)).inputs, ['-59.00', '59.00']);
  const shown = (text, value) => cell(`<text:p>${text}</text:p>`, value);
  const cells =
    shown('59.00', 'office:value="-59"') + shown('1.3.2024 14.30', 'office:date-value="2024-03-01T14:30:00"');
  assert.deepEqual((await read(t, 'a.ods', ods(row(cells)), { header: false })).items, [
    ['-59.00', '2024-03-01T14:30:00'],
  ]);
});
