import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { assertRefused, read, saved } from './reading.mjs';
import { tempFolder } from '../support/index.mjs';

const TICKETS = [
  { Id: '007', Subject: 'Late, again; why?' },
  { Id: '008', Subject: 'The café says "no"\nand closes' },
];
const QUOTED = '"The café says ""no""\nand closes"';
const CLEAN = `Id,Subject\n007,"Late, again; why?"\n008,${QUOTED}\n`;
const separatedBy = (mark) => `Id${mark}Subject\n007${mark}"Late, again; why?"\n008${mark}${QUOTED}\n`;
const utf16 = (text) => Buffer.from(text, 'utf16le');
const SUBJECT = { description: '{{subject}}' };

const SAME_TABLE = {
  commas: CLEAN,
  semicolons: separatedBy(';'),
  tabs: separatedBy('\t'),
  bars: separatedBy('|'),
  'a space after each comma': separatedBy(', '),
  "Excel's sep= line": `sep=^\n${separatedBy('^')}`,
  'every cell quoted': `"Id","Subject"\n"007","Late, again; why?"\n"008",${QUOTED}\n`,
  'CRLF line ends': CLEAN.replaceAll('\n', '\r\n'),
  'CR line ends': CLEAN.replaceAll('\n', '\r'),
  'a Ctrl-Z at its end': `${CLEAN}\x1a`,
  'no last line end': CLEAN.trimEnd(),
  'a UTF-8 byte-order mark': `\uFEFF${CLEAN}`,
  'UTF-16LE': utf16(`\uFEFF${separatedBy('\t')}`),
  'UTF-16BE': utf16(`\uFEFF${CLEAN}`).swap16(),
  'UTF-16 with no mark': utf16(CLEAN),
  'a title row': `March tickets,\n,\n${CLEAN}`,
  'comment lines on top': `# Exported 2026-03-01\n# Source: desk\n${CLEAN}`,
  'empty rows': `\n${CLEAN.replace('008', '\n   \n,\n008')},\n\n`,
  'empty columns at the end': `Id,Subject,,\n007,"Late, again; why?",,\n008,${QUOTED},,\n`,
  'spaces around the names': CLEAN.replace('Id,Subject', ' Id ,Subject '),
};

for (const [form, content] of Object.entries(SAME_TABLE)) {
  test(`a table with ${form} gives the same rows`, async (t) => {
    assert.deepEqual(await read(t, 'tickets.csv', content, SUBJECT), {
      items: TICKETS,
      inputs: TICKETS.map(({ Subject }) => Subject),
      notices: [],
    });
    assert.deepEqual((await read(t, 'tickets.csv', content)).items, TICKETS);
  });
}

test('column names match in any case and script, and may hold spaces and dots', async (t) => {
  const description = '{{full name}} {{unit.price}} {{größe}}';
  const { inputs } = await read(t, 'a.csv', 'FULL NAME;Unit.Price;GRÖSSE\nAnn;1,50;M\n', { description });
  assert.deepEqual(inputs, ['Ann 1,50 M']);
});

test('a legacy encoding is guessed, with a notice', async (t) => {
  const { items, notices } = await read(t, 'a.csv', Buffer.from(CLEAN, 'latin1'), SUBJECT);
  assert.deepEqual(items, TICKETS);
  assert.deepEqual(notices, [
    'It is not UTF-8 and was read as windows-1252; set `encoding` if letters look wrong.',
  ]);
});

test('the encoding and separator options settle what cannot be guessed', async (t) => {
  const content = Buffer.from('Id:Subject\n1:\xa3\xf3d\x9f\n', 'latin1');
  const options = { ...SUBJECT, encoding: 'windows-1250', separator: ':' };
  const { items, notices } = await read(t, 'a.csv', content, options);
  assert.deepEqual([items, notices], [[{ Id: '1', Subject: 'Łódź' }], []]);
});

const PROSE = [
  'Paid 1,200 for it, sadly.',
  '"Great, really" she said',
  'Slow,\u00A0loud,\u00A0hot; avoid',
  'Fine',
];
const PROSE_FORMS = { bare: PROSE, quoted: PROSE.map((line) => `"${line.replaceAll('"', '""')}"`) };

for (const name of ['reviews.csv', 'reviews.txt']) {
  for (const [form, lines] of Object.entries(PROSE_FORMS)) {
    test(`${form} prose in ${name} is not split at its commas`, async (t) => {
      const content = lines.join('\n');
      assert.deepEqual(await read(t, name, content, { header: false }), {
        items: PROSE,
        inputs: PROSE,
        notices: [],
      });
      assert.deepEqual((await read(t, name, content)).items, PROSE);

      const expected = { items: PROSE.map((Review) => ({ Review })), inputs: PROSE, notices: [] };
      for (const options of [{ description: '{{review}}' }, { header: true }])
        assert.deepEqual(await read(t, name, `Review\n${content}`, options), expected);
    });
  }
}

test('a text file keeps quotes that are its own', async (t) => {
  const lines = ['"To be', 'or not, he said', '"Quoted whole"'];
  assert.deepEqual((await read(t, 'a.txt', lines.join('\n'))).items, lines);
});

test('a separator that the file lacks keeps whole lines', async (t) => {
  const { items } = await read(t, 'a.csv', 'red,green\nblue,grey,pink\n', { separator: '\t' });
  assert.deepEqual(items, ['red,green', 'blue,grey,pink']);
});

test('a table with no header gives arrays, also when its last column is filled late', async (t) => {
  const { items } = await read(t, 'a.csv', `${'1,Ann,\n'.repeat(300)}2,Bo,late\n`, { header: false });
  assert.deepEqual(items, [...Array.from({ length: 300 }, () => ['1', 'Ann']), ['2', 'Bo', 'late']]);
});

test('unnamed and repeated columns lose no value', async (t) => {
  const { items } = await read(t, 'a.csv', ',Subject,note,note\n0,Hi,a,b\n', SUBJECT);
  assert.deepEqual(items, [{ column_1: '0', Subject: 'Hi', note: 'a', note_4: 'b' }]);
});

test('a row may leave off last cells that the task does not name', async (t) => {
  const { items } = await read(t, 'a.csv', 'Id,Subject,Note\n1,Hi\n', SUBJECT);
  assert.deepEqual(items, [{ Id: '1', Subject: 'Hi', Note: '' }]);
});

test('an unquoted TSV keeps quotes inside its cells', async (t) => {
  const { inputs } = await read(t, 'a.tsv', 'Id\tSubject\n1\t"Great" product\n2\tA 5" disk\n', SUBJECT);
  assert.deepEqual(inputs, ['"Great" product', 'A 5" disk']);
});

test('a header with no rows gives no items', async (t) => {
  assert.deepEqual((await read(t, 'a.csv', 'Id,Subject\n', SUBJECT)).items, []);
});

const NOTICES = {
  'a header that no slot names': [
    'Title\n\nId,Subject\n1,Hi\n',
    {},
    'Line 3 is read as the header: "Id", "Subject". The lines above it are passed over. ' +
      'Set `header: true` if that is right, or `header: false` if it is data.',
  ],
  'one column that no slot names': [
    'Subject\nHi\n',
    {},
    'Each line is one item, starting with "Subject". Set `header: true` if that is a header, or `header: false` if not.',
  ],
  'a row above the header that could be data': [
    '0,Early\n\nId,Subject\n1,Hi\n',
    SUBJECT,
    'Line 3 is read as the header: "Id", "Subject". The lines above it are passed over.',
  ],
  'a lone header that could be a title': [
    'March\n\nSubject\nHi\n',
    { header: true },
    'Line 1 is read as the header: "March".',
  ],
  'a row of units': [
    'Subject,Weight\n,kg\nHi,2\n',
    SUBJECT,
    'Line 2 is the first with no value in any column that the task names. Such rows are items too.',
  ],
  'a row of units that no slot names': [
    'Subject,Weight\n,kg\nHi,2\n',
    { header: true },
    'Line 2 looks like a second row of the header, but is an item too.',
  ],
  'a header repeated by joining two files': [
    'Id,Subject\n1,Hi\n\uFEFFID,Subject\n2,Bye\n',
    SUBJECT,
    'Line 3 repeats the header, but is an item too.',
  ],
  'a rule below the header': [
    '| Id | Subject |\n|---|:--|\n| 1 | Hi |\n',
    SUBJECT,
    'Line 2 looks like a ruled line, but is an item too.',
  ],
  'a pair of stray quotes in two rows': [
    'Id\tSubject\n1\t"Hi\n2\tBye\n3\tNails, 5"\n4\tOk\n',
    SUBJECT,
    'Lines 2 to 4 look like rows, but quotes make them one item. If the quotes are text, put quotes around each value and write those inside it twice.',
  ],
  'a row of totals': [
    'Subject,Weight\nHi,2\nTotal,2\n',
    SUBJECT,
    'Line 3 looks like a total, but is an item too.',
  ],
};

for (const [what, [content, options, notice]] of Object.entries(NOTICES)) {
  test(`${what} gets one notice`, async (t) => {
    assert.deepEqual((await read(t, 'a.csv', content, options)).notices, [notice]);
  });
}

test('a letter in quotes, with commas and line breaks, gets no notice', async (t) => {
  const { items, notices } = await read(t, 'a.csv', 'Id,Subject\n1,"Hi,\nall"\n2,"So, no\nmore"\n', SUBJECT);
  assert.deepEqual([items.map(({ Subject }) => Subject), notices], [['Hi,\nall', 'So, no\nmore'], []]);
});

test('a column is found by how its name looks', async (t) => {
  const content = '"Unit\nprice",Cafe\u0301,Due\u00a0date\n3,Rex,May\n';
  const description = '{{unit price}} {{caf\u00e9}} {{due date}}';
  assert.deepEqual((await read(t, 'a.csv', content, { description })).inputs, ['3 Rex May']);
});

test('JSON Lines fills keys and paths with their exact text', async (t) => {
  const content = '{"ID":12345678901234567890,"unit":{"price":1.10},"tags":["a\\nb",null]}\r\n\r\n';
  const description = '{{id}} {{item.unit.price}} {{tags.0}} {{tags}}';
  const { items, inputs } = await read(t, 'a.jsonl', content, { description });
  assert.deepEqual(inputs, ['12345678901234567890 1.10 a\nb ["a\\nb",null]']);
  assert.deepEqual(items, [{ ...JSON.parse(content), ID: 12345678901234567890n }]);
});

test('JSON Lines is recognised under any extension', async (t) => {
  assert.deepEqual((await read(t, 'a.log', '{"a":1,"b":2}\n"text"\n')).items, [{ a: 1, b: 2 }, 'text']);
});

const MANY = `Id,Subject\n${'1,A subject of ordinary length\n'.repeat(40_000)}`;
const FAULTS = {
  'a missing column': [
    'a.csv',
    'Id;Topic\n1;Hi\n',
    SUBJECT,
    /line 1: There is no column "subject"\. This row has "Id", "Topic"/,
  ],
  'no content': ['a.csv', '', SUBJECT, /It is empty, so it has no column "subject"/],
  'two columns of one name': [
    'a.csv',
    'Subject,SUBJECT\na,b\n',
    SUBJECT,
    /line 1: Columns 1 and 2 are both called/,
  ],
  'a named column but no header': [
    'a.csv',
    CLEAN,
    { ...SUBJECT, header: false },
    /no column is called "subject"/,
  ],
  'a first row that may be data': [
    'a.csv',
    '1,Ann\n2,Bo\n',
    {},
    /line 1: .* number "1".* Set `header: true` or/,
  ],
  'rows that may be prose or a table': [
    'a.csv',
    'Hello, world\nThanks, bye\n',
    {},
    /line 1: .* or one line of text/,
  ],
  'an unclosed quote': [
    'a.csv',
    `${CLEAN}9,"Oh\n10,Hi\n`,
    SUBJECT,
    /line 5: A quote in this row is never closed/,
  ],
  'a quote closed by a later row': ['a.csv', 'Id,Subject\n1,"Oh\n2,"Hi"\n', SUBJECT, /line 2: .* on line 3/],
  'a quote escaped by a backslash': ['a.csv', 'Id,Subject\n1,"a \\"b\\""\n', SUBJECT, /line 2: .* twice/],
  'a broken header': [
    'a.csv',
    '"a,b"c,d\ne,f\ng,h\n',
    { header: true },
    /line 1: A quote in this row closes/,
  ],
  'an unquoted comma': [
    'a.csv',
    `${MANY}2,Late, again\n`,
    SUBJECT,
    /line 40002: .* 3 cells but the table has 2/,
  ],
  'a comma that shifts values into an empty column': [
    'a.csv',
    'Id,Subject,Note\n1,Hi,\n2,Late, again,\n',
    SUBJECT,
    /line 3: .* 4 cells/,
  ],
  'a stray comma in a table typed with spaces': [
    'a.csv',
    'Id, Subject\n1, Late, again\n',
    { header: true },
    /line 2: .* 3 cells/,
  ],
  'an unquoted line break': [
    'a.csv',
    'Id,Subject\n1,Late\nagain\n',
    SUBJECT,
    /line 3: .* 1 cell but the table has 2/,
  ],
  'undecodable bytes far down': [
    'a.csv',
    Buffer.from(`${MANY}2,café\n`, 'latin1'),
    SUBJECT,
    /line 40002: .* not UTF-8.* `encoding`/,
  ],
  'an unknown encoding': ['a.csv', CLEAN, { encoding: 'ansi' }, /The `encoding` "ansi" is unknown/],
  'the first bytes of a workbook': [
    'a.xlsx',
    `PK\x03\x04${'\0'.repeat(26)}xl/workbook.xml`,
    {},
    /damaged or cut short/,
  ],
  'a JSON row that lacks a key': [
    'a.jsonl',
    '{"subject":"Hi"}\n{"id":2}\n',
    SUBJECT,
    /line 2: The row has no "subject"/,
  ],
  'a line that is not JSON': ['a.jsonl', '{"a":1}\n{"a":}\n', {}, /line 2: The line is not JSON/],
  'one JSON array, named as JSON Lines': ['a.jsonl', '[{"a":1},{"a":2}]', {}, /It is a single JSON array/],
  'JSON Lines and a separator': ['a.jsonl', '{"a":1}', { separator: ';' }, /no `header` or `separator`/],
  'a line past the limit': ['a.txt', 'a'.repeat(2 ** 24 + 1), {}, /line 1: .* limit of 16 MiB/],
  'a quoted field past the limit': [
    'a.csv',
    `${MANY}2,"${`${'a'.repeat(2 ** 20)}\n`.repeat(17)}"`,
    SUBJECT,
    /line 40002: .* limit of 16 MiB/,
  ],
  'too many columns': ['a.csv', 'a,'.repeat(16_384), {}, /line 1: .* limit of 16384 columns/],
  'JSON nested too deeply': [
    'a.jsonl',
    `{"a":${'['.repeat(128)}${']'.repeat(128)}}`,
    {},
    /line 1: .* limit of 128 levels/,
  ],
};

for (const [what, [name, content, options, message]] of Object.entries(FAULTS)) {
  test(`a file with ${what} is refused before any call`, (t) =>
    assertRefused(t, saved(t, name, content), options, message));
}

test('a missing file and a folder are refused', async (t) => {
  const folder = tempFolder(t);
  await assertRefused(t, join(folder, 'absent.csv'), {}, /It cannot be read/);
  await assertRefused(t, folder, {}, /It is a folder/);
});

const HEADERS_WITH_GAPS = {
  'a gap': ['id,,city\n1,x,Oslo\n2,y,Rome\n', { id: '1', column_2: 'x', city: 'Oslo' }],
  'a gap, over text': ['name,,city\nAnn,x,Oslo\nBo,y,Rome\n', { name: 'Ann', column_2: 'x', city: 'Oslo' }],
  'gaps at its end': ['a,b,,\nw,x,y,z\nw,x,y,z\n', { a: 'w', b: 'x', column_3: 'y', column_4: 'z' }],
  'only a second name': [',text\na,Hi\nb,Bye\n', { column_1: 'a', text: 'Hi' }],
  'only a first name': ['name,\nAnn,1\nBo,2\n', { name: 'Ann', column_2: '1' }],
  'a gap, below a title and settings': [
    'Report,,\nAuthor,Ann,\nDate:,today,\nid,,city\n1,x,Oslo\n2,y,Rome\n',
    { id: '1', column_2: 'x', city: 'Oslo' },
  ],
  'a gap, above a sparse row': ['id,,city\n1,,\n2,y,Rome\n3,z,Lima\n', { id: '1', city: '' }],
  'years, below a title': ['Sales,,\nland,2019,2020\nNO,1,2\nIT,3,4\n', { land: 'NO', 2019: '1', 2020: '2' }],
  'no gap, below a setting': ['Author,Ann,\nid,name,city\n1,x,Oslo\n', { id: '1', name: 'x', city: 'Oslo' }],
};

for (const [what, [content, first]] of Object.entries(HEADERS_WITH_GAPS)) {
  test(`header: true finds a header with ${what}`, async (t) => {
    assert.deepEqual((await read(t, 'a.csv', content, { header: true })).items[0], first);
  });
}

test("a survey's first row is its header, and the row of choices gets a notice", async (t) => {
  const content = 'Respondent,Pets?,,Why?\n,Cat,Dog,Open\n101,Cat,Dog,Both\n102,Cat,Dog,Too\n';
  const { items, notices } = await read(t, 'a.csv', content, { header: true });
  assert.deepEqual(items[1], { Respondent: '101', 'Pets?': 'Cat', column_3: 'Dog', 'Why?': 'Both' });
  assert.deepEqual(notices, ['Line 2 looks like a second row of the header, but is an item too.']);
});

for (const [what, content, isHeader] of [
  ["a survey's kinds of question", 'Who,Subject\nResponse,Open-Ended Response\nAnn,Hi\n', true],
  ['longer names', 'Start,Id,Subject\nStart Date,Your id,What is it about?\n2030-01-31,1,Hi\n', true],
  ['a unit in each cell', 'Time,Subject\ns,kg\n1,2\n2,3\n', true],
  ['a missing number', 'Age,Subject\nunknown,Hi\n31,Bye\n40,Hello\n', false],
  ['a value that recurs', 'Kind,Subject\nResponse,Hi\nRequest,Bye\nResponse,Ok\n', false],
]) {
  test(`a first row with ${what} is ${isHeader ? '' : 'not '}called a second header`, async (t) => {
    const { notices } = await read(t, 'a.csv', content, SUBJECT);
    assert.deepEqual(
      notices,
      isHeader ? ['Line 2 looks like a second row of the header, but is an item too.'] : [],
    );
  });
}

/** A file of one column, in an encoding of one byte a character. */
function encoded(label, value, lineEnd = '\n') {
  const signs = new TextDecoder(label).decode(
    Uint8Array.from({ length: 256 }, (_, byte) => byte),
    { stream: true },
  );
  return Buffer.from(Array.from(`Subject${lineEnd}${value}${lineEnd}`, (sign) => signs.indexOf(sign)));
}

const IN_BOTH = [
  'Zoë',
  'José Müller',
  'Françoise à Genève',
  'Straße',
  'Søren',
  'I don’t',
  'A “good” day',
  'Émile',
];
const LEGACY_TEXTS = {
  macintosh: [...IN_BOTH, 'São Paulo', 'Käse', 'Ärger', 'O’Brien', 'A – B'],
  'windows-1252': [...IN_BOTH, 'España', '„Hallo“, sagte er', '‘Hi’ – 5 €', '¿Qué?', 'Brand™ at 20°C'],
  'windows-1250': ['Příliš žluťoučký kůň úpěl ďábelské ódy'],
  'windows-1251': ['Съешь ещё этих мягких французских булок'],
};

for (const [label, texts] of Object.entries(LEGACY_TEXTS)) {
  test(`text in ${label} is told from the other encodings`, async (t) => {
    for (const text of texts) {
      const { inputs, notices } = await read(t, 'a.csv', encoded(label, text), SUBJECT);
      assert.deepEqual(inputs, [text]);
      assert.match(notices[0], new RegExp(`was read as ${label}`));
    }
  });
}

test('text that may be Mac Roman is refused, unless its line ends or `encoding` settle it', async (t) => {
  for (const text of ['España', 'García', 'Jörg']) {
    const content = encoded('macintosh', text);
    await assertRefused(t, saved(t, 'a.csv', content), SUBJECT, new RegExp(`is "${text}" in Mac Roman`));
    assert.deepEqual((await read(t, 'a.csv', content, { ...SUBJECT, encoding: 'macintosh' })).inputs, [text]);
    assert.deepEqual((await read(t, 'a.csv', encoded('macintosh', text, '\r'), SUBJECT)).inputs, [text]);
  }
});
