import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Agent, db, Team } from 'praisonai';
import { recordedModel } from 'praisonai/testing';
import { ask, fixture, rejection, step } from '../support/fixture.mjs';
import { SDK_FORMATS } from '../support/formats/ai-sdk.mjs';
import { anthropic, chat, formatFixture, gemini, responses } from '../support/formats/index.mjs';
import { partFault, userParts } from '../support/formats/part-rules.mjs';
import { modelServer, tempFolder } from '../support/index.mjs';
import { pdfOf } from '../support/formats/pdf.mjs';
import { resumed, storedFixture } from '../support/stored-runs.mjs';

const PDF = pdfOf(2);
const PNG = Buffer.from('\x89PNG\r\n\x1a\n'.padEnd(32, '\0'), 'latin1');
const [pdf, png] = [PDF, PNG].map((bytes) => bytes.toString('base64'));
const [pdfUrl, pngUrl] = [`data:application/pdf;base64,${pdf}`, `data:image/png;base64,${png}`];
const LINK = 'https://example.com/papers/bill.pdf?signature=1';
const WITH_NOTES = 'Read.\n\nFile "notes.pdf":\nBMW, {{café}}';

/** The paths of new files. */
function write(t, files) {
  const folder = tempFolder(t, files);
  return Object.keys(files).map((name) => join(folder, name));
}

/** A PDF, an image and a text file, none of which its name describes. */
const mixed = (t) => write(t, { bill: PDF, 'photo.txt': PNG, 'notes.pdf': 'BMW, {{café}}' });

const CHAT_FILE = { type: 'file', file: { filename: 'bill.pdf', file_data: pdfUrl } };
const SENT = [
  [chat, [{ type: 'text', text: WITH_NOTES }, CHAT_FILE, { type: 'image_url', image_url: { url: pngUrl } }]],
  [
    responses,
    [
      { type: 'input_text', text: WITH_NOTES },
      { type: 'input_file', filename: 'bill.pdf', file_data: pdfUrl },
      { type: 'input_image', image_url: pngUrl, detail: 'auto' },
    ],
    { type: 'input_file', file_url: LINK },
  ],
  [
    anthropic,
    [
      {
        type: 'document',
        source: { type: 'base64', media_type: 'application/pdf', data: pdf },
        title: 'bill.pdf',
      },
      { type: 'image', source: { type: 'base64', media_type: 'image/png', data: png } },
      {
        type: 'document',
        source: { type: 'text', media_type: 'text/plain', data: 'BMW, {{café}}' },
        title: 'notes.pdf',
      },
      { type: 'text', text: 'Read.' },
    ],
    { type: 'document', source: { type: 'url', url: LINK }, title: 'bill.pdf' },
  ],
  [
    gemini,
    [
      { inlineData: { mimeType: 'application/pdf', data: pdf } },
      { inlineData: { mimeType: 'image/png', data: png } },
      { text: WITH_NOTES },
    ],
    { fileData: { fileUri: LINK, mimeType: 'application/pdf' } },
  ],
];

for (const [format, parts, linked] of SENT) {
  test(`${format.name}: each file is its own kind of part, in a task, chat(), start() and stream()`, async (t) => {
    const { run, agent, bodies } = await formatFixture(t, format, ['Done.']);
    const attachments = mixed(t);
    assert.equal((await run({ description: 'Read.', attachments })).tasks[0].status, 'completed');
    await agent().chat('Read.', { attachments });
    await agent().start(
      [
        {
          role: 'user',
          content: [
            { type: 'text', text: 'Read.' },
            { type: 'file', path: attachments[0] },
          ],
        },
      ],
      { attachments: attachments.slice(1) },
    );
    for await (const piece of agent().stream('Read.', { attachments })) assert.ok(piece);
    assert.deepEqual(bodies().map(userParts), [parts, parts, parts, parts]);
  });

  if (!linked) continue;
  test(`${format.name}: a PDF's URL is passed on`, async (t) => {
    const { agent, bodies } = await formatFixture(t, format, ['Done.']);
    await agent().chat('Read.', { attachments: [LINK] });
    assert.deepEqual(
      userParts(bodies()[0]).filter((part) => !part.text),
      [linked],
    );
  });
}

for (const format of SDK_FORMATS) {
  test(`${format.name}: the provider is given all three`, async (t) => {
    const { agent, server } = await formatFixture(t, format, ['Done.']);
    await agent().chat('Read.', { attachments: mixed(t) });
    const parts = userParts(server.requests[0].body).map((part) => JSON.stringify(part));
    const holds = [JSON.stringify(WITH_NOTES), pdf, png].map((content, at) => parts[at].includes(content));
    assert.deepEqual(holds, [true, true, true]);
    assert.match(parts[1], /"bill\.pdf"/);
  });
}

test('the test servers refuse malformed parts', () => {
  for (const [url, part] of [
    ['/chat/completions', { type: 'file', file: { filename: 'a.pdf', file_data: pdf } }],
    ['/chat/completions', { type: 'file', file: { filename: 'a.pdf', file_data: LINK } }],
    ['/responses', { type: 'input_file', file_data: pdfUrl }],
    ['/messages', { type: 'document', source: { type: 'base64', media_type: 'text/plain', data: pdf } }],
    [':generateContent', { inlineData: { mimeType: 'application/pdf', data: pdfUrl } }],
  ]) {
    assert.match(partFault({ url, body: { messages: [{ role: 'user', content: [part] }] } }), /Invalid/);
  }
});

test('Mistral and OpenRouter get their own parts, and any vendor gets text as plain content', async (t) => {
  const { server, agent } = await fixture(t);
  const utf16 = Buffer.from('\ufeffgrüß', 'utf16le');
  await agent({ llm: 'mistral/large', apiKey: 'k' }).chat('Read.', { attachments: [pdfUrl] });
  await agent({ llm: 'openrouter/a/b', apiKey: 'k' }).chat('Read.', { attachments: [LINK] });
  const attachments = [...write(t, { 'a.txt': utf16 }), 'data:,two%20words'];
  await agent({ llm: 'deepseek/chat', apiKey: 'k' }).chat('Read.', { attachments });
  const [mistral, openRouter, other] = server.requests.map(({ body }) => body.messages.at(-1).content);
  assert.deepEqual(mistral[1], {
    type: 'document_url',
    document_url: pdfUrl,
    document_name: 'attachment.pdf',
  });
  assert.deepEqual(openRouter[1], { type: 'file', file: { filename: 'bill.pdf', file_data: LINK } });
  assert.equal(other, 'Read.\n\nFile "a.txt":\ngrüß\n\nFile "attachment":\ntwo words');
});

const DOCX = Buffer.from(`${'PK\x03\x04'.padEnd(30, '\0')}word/document.xml`.padEnd(200, '\0'), 'latin1');
const key = `<${'ab'.repeat(32)}>`;
const LOCKED = pdfOf(
  1,
  '',
  `/ID [<01> <01>] /Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O ${key} /U ${key} >>`,
);
const [claude, large] = [{ llm: 'claude-sonnet-4-6' }, (megabytes) => 'x'.repeat(megabytes << 20)];

for (const [what, given, message, options, code = 'BAD_FILE'] of [
  ['a missing file', ['missing.pdf'], /missing\.pdf" cannot be read/],
  ['a web page saved as a PDF', () => ({ 'a.pdf': '<!doctype html>\nSign in' }), /is a web page/],
  ['an empty file', () => ({ a: '' }), /is empty/],
  ['a Word file', () => ({ 'a.pdf': DOCX }), /is a \.docx file.*convert it/],
  [
    'damaged text',
    () => ({ a: Buffer.concat([Buffer.from('ééé'), Buffer.from([0xff])]) }),
    /Save it as UTF-8/,
  ],
  ['a locked PDF', () => ({ a: LOCKED }), /needs a password/],
  ['a file past the limit', () => ({ a: large(33) }), /limit of 32 MB/],
  ['a broken data URL', ['data:application/pdf;base64,%%%'], /not a valid data URL/],
  ['a URL of no known kind', ['https://example.com/view?key=secret'], /\/view" is not fetched.*Download/],
  ["a PDF's URL in Chat Completions", [LINK], /api: 'responses'/],
  [
    'a PDF for a vendor with no file part',
    [pdfUrl],
    /is a PDF.*groq.*Attach its text/,
    { llm: 'groq/llama' },
  ],
  ['a PDF for a local server', [pdfUrl], /is a PDF.*ollama/, { llm: 'ollama/qwen', api: 'responses' }],
  ["a PDF for another model in Claude's format", [pdfUrl], /is a PDF/, { llm: 'anthropic/qwen' }],
  ['too many pages', () => ({ a: pdfOf(300), b: pdfOf(301) }), /"b.pdf".*601 pages.*takes 600/, claude],
  ['too many bytes', () => ({ a: pdfOf(1, large(26)), b: pdfOf(1, large(26)) }), /70 MB.*takes 67/],
  ['a bitmap', () => ({ a: 'BM'.padEnd(40, '\0') }), /no bmp images/, claude, 'BAD_IMAGE'],
  [
    'a large image',
    () => ({ a: Buffer.concat([PNG, Buffer.alloc(8 << 20)]) }),
    /takes 10 MB/,
    claude,
    'BAD_IMAGE',
  ],
  ['an image without vision', [pngUrl], /allows 0 images/, { vision: false }, 'BAD_IMAGE'],
]) {
  test(`${what} is refused before any call`, async (t) => {
    const { server, agent, team } = await fixture(t);
    const attachments = Array.isArray(given) ? given : write(t, given());
    const reader = agent({ apiKey: 'k', ...options });
    await assert.rejects(reader.chat('Read.', { attachments }), { code, message });
    assert.deepEqual(reader.getHistory(), []);
    const job = team([ask('read', { attachments })], { agents: [reader] });
    await assert.rejects(job.start(), { code, message });
    assert.match((await job.run(undefined, { dryRun: true })).tasks[0].errors[0].message, message);
    assert.equal(server.requests.length, 0);
  });
}

test("a file part's URL cannot name a file, and a row cannot leave its folder", async (t) => {
  const { server, agent, team } = await fixture(t);
  const [path, inputFile] = write(t, { 'a.pdf': PDF, 'rows.jsonl': '{"name":"../a.pdf"}\n' });
  await assert.rejects(agent().chat([{ role: 'user', content: [{ type: 'file', url: path }] }]), /use path/);
  await assert.rejects(agent().chat('Read.', { attachments: path }), { code: 'INVALID_OPTION' });
  const error = await rejection(team([ask('read', { inputFile, attachments: ['in/{{name}}'] })]).start());
  assert.match(error.message, /A slot in attachments leads out of its folder/);
  assert.equal(server.requests.length, 0);
});

test('your own model object gets text files in the message, and PDFs if it says that it reads them', async (t) => {
  const attachments = mixed(t);
  const asked = [];
  const generateText = ({ messages }) => (asked.push(messages.at(-1)), { text: 'Done.' });
  const read = (llm) => new Agent({ llm, verbose: false }).chat('Read.', { attachments });
  await assert.rejects(read({ generateText }), { code: 'BAD_REQUEST', message: /bill\.pdf.*acceptsFiles/ });
  await read({ generateText, acceptsFiles: true });
  assert.deepEqual(asked, [
    { role: 'user', content: WITH_NOTES, images: [pngUrl], files: [{ name: 'bill.pdf', url: pdfUrl }] },
  ]);
});

test('the history keeps them, with a session too, which stores only text', async (t) => {
  const { server, agent } = await fixture(t);
  const session = { db: db('memory:'), sessionId: 'one' };
  const reader = agent(session);
  await reader.chat('Read.', { attachments: mixed(t) });
  await reader.chat('And the sum?');
  await agent(session).chat('Again?');
  assert.deepEqual(
    server.requests.map(({ body }) => userParts(body)),
    [SENT[0][1], SENT[0][1], []],
  );
  const files = [
    { name: 'bill.pdf', url: pdfUrl },
    { name: 'notes.pdf', text: 'BMW, {{café}}' },
  ];
  assert.deepEqual(reader.getHistory()[0], { role: 'user', content: 'Read.', images: [pngUrl], files });
});

test('a text file that mentions %PDF is sent as text', async (t) => {
  const { agent, bodies } = await formatFixture(t, chat, ['Done.']);
  await agent().chat('Read.', { attachments: write(t, { 'log.txt': 'Expected %PDF-1.7' }) });
  assert.equal(bodies()[0].messages.at(-1).content, 'Read.\n\nFile "log.txt":\nExpected %PDF-1.7');
});

test("a handoff passes them on in the target's format", async (t) => {
  const target = await formatFixture(t, anthropic, ['Done.']);
  const calls = [{ id: 'c', name: 'transfer_to_clerk', arguments: '{}' }];
  const { agent } = await formatFixture(t, chat, [{ calls }]);
  await agent({ handoffs: [target.agent({ name: 'clerk' })] }).chat('Read.', { attachments: mixed(t) });
  assert.deepEqual(userParts(target.bodies()[0]), SENT[2][1]);
});

test('a loop resumes by content, and its prompt leaves out the path', async (t) => {
  const { server, run } = await storedFixture(t, () => 'Done.');
  const paths = write(t, { 'a.pdf': PDF, 'b.pdf': PDF, 'c.txt': 'one', 'd.txt': 'one' });
  const tasks = [ask('read', { loopOver: 'files', attachments: ['{{item.path}}'], concurrency: 1 })];
  const input = { files: paths.map((path) => ({ path })) };
  await run(tasks, { input });
  await run(tasks, { input });
  assert.equal(server.requests.length, 4);
  writeFileSync(paths[1], pdfOf(2, 'edited'));
  writeFileSync(paths[3], 'two');
  await run(tasks, { input });
  const [first, second, ...more] = server.requests.slice(4).map(({ body }) => body.messages.at(-1).content);
  assert.deepEqual([first[1].file.filename, second, more], ['b.pdf', 'read\n\nFile "d.txt":\ntwo', []]);
});

test("a step of a row's team attaches the row's file, and resumes by its content", async (t) => {
  const { server, run, agent } = await storedFixture(t, () => 'Done.');
  const [inputFile, first] = write(t, { 'rows.jsonl': '', 'a.txt': 'one' });
  writeFileSync(inputFile, JSON.stringify({ path: first }));
  const inner = () => new Team({ agents: [agent()], tasks: [ask('read', { attachments: ['{{path}}'] })] });
  for (const text of ['one', 'one', 'two']) {
    writeFileSync(first, text);
    await run([{ name: 'rows', inputFile, team: inner() }]);
  }
  assert.deepEqual(
    server.requests.map(({ body }) => body.messages.at(-1).content),
    ['one', 'two'].map((text) => `read\n\nFile "a.txt":\n${text}`),
  );
});

test("a handler's later turns are asked again when an earlier turn's file has changed", async (t) => {
  const { server, run, agent } = await storedFixture(t, () => 'Done.');
  const attachments = write(t, { 'a.pdf': PDF });
  const talk = async () => {
    const reader = agent({ name: 'reader' });
    await reader.chat('Read.', { attachments });
    await reader.chat('And the sum?');
    throw new Error('Not yet.');
  };
  const counts = [];
  for (const content of [PDF, PDF, pdfOf(3)]) {
    writeFileSync(attachments[0], content);
    await run([step('talk', talk)]);
    counts.push(server.requests.length);
  }
  assert.deepEqual(counts, [2, 2, 4]);
});

test('the cache and a recording go by content', async (t) => {
  const server = await modelServer(t);
  const attachments = write(t, { 'a.pdf': PDF });
  const file = join(tempFolder(t), 'answers.json');
  const llm = recordedModel(file, { mode: 'record', llm: 'gpt-4o', llmConfig: { baseUrl: server.baseUrl } });
  const cached = new Agent({ llm, cache: true, verbose: false });
  const answers = [];
  for (const content of [PDF, PDF, pdfOf(3)]) {
    writeFileSync(attachments[0], content);
    answers.push(await cached.start('Read.', { attachments }));
  }
  assert.deepEqual(answers, ['answer 1', 'answer 1', 'answer 2']);
  assert.equal(userParts(server.requests[0].body)[1].file.file_data, pdfUrl);
  assert.ok(!readFileSync(file, 'utf8').includes(pdf));
  const replay = () =>
    new Agent({ llm: recordedModel(file), verbose: false }).start('Read.', { attachments });
  assert.equal(await replay(), 'answer 2');
  writeFileSync(attachments[0], pdfOf(4));
  await assert.rejects(replay(), /No answer is recorded/);
});

test('input guardrails check a text file, also for a stored answer', async (t) => {
  const { server, run, agent } = await storedFixture(t, () => 'Done.');
  const attachments = write(t, { 'a.txt': 'card 1234' });
  const redact = (text) => ({ status: 'passed', modifiedContent: text.replace('1234', '#') });
  const read = async (input) => resumed(await run([ask('read', { attachments, guardrails: { input } })]))[0];
  const flags = [
    await read([]),
    await read([redact]),
    await read([redact]),
    await read([redact, () => true]),
  ];
  assert.deepEqual(flags, [false, false, true, true]);
  await agent({ guardrails: { input: redact } }).chat('read', { attachments });
  assert.deepEqual(
    server.requests.map(({ body }) => body.messages.at(-1).content.split(' ').at(-1)),
    ['1234', '#', '#'],
  );
  const strict = agent({ guardrails: { input: (text) => !text.includes('card') } });
  await assert.rejects(strict.chat('read', { attachments }), { code: 'INPUT_BLOCKED', message: /a\.txt/ });
});

test('a budget and a dry run count pages, not bytes', async (t) => {
  const { server, team } = await fixture(t, () => 'Done.');
  const photo = Buffer.concat([PNG, Buffer.alloc(2 << 20)]);
  const [scan, book, image] = write(t, { scan: pdfOf(2, large(2)), book: pdfOf(100), photo });
  const job = (path) => team([ask('read', { attachments: [path] })], { budget: { tokens: 20_000 } });
  await job(scan).start();
  await job(image).start();
  await assert.rejects(job(book).start(), { code: 'BUDGET_EXCEEDED' });
  const { inputTokens } = (await job(scan).run(undefined, { dryRun: true })).tasks[0];
  assert.ok(inputTokens > 6000 && inputTokens < 6100, String(inputTokens));
  assert.equal(server.requests.length, 2);
});

test('a dry run allows for a file that an earlier task may write', async (t) => {
  const { team } = await fixture(t);
  const tasks = [step('write', () => ''), ask('read', { attachments: ['later.pdf'] })];
  const { errors, unknown } = (await team(tasks).run(undefined, { dryRun: true })).tasks[1];
  assert.deepEqual(errors, []);
  assert.match(unknown.join(), /cannot be read yet.*later\.pdf/);
});
