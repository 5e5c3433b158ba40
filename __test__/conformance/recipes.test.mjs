// Compiles the `ts` blocks of docs/recipes/ under strict, and runs each against a mock model.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { test } from 'node:test';
import { filesOf, pages, projectFolder, read } from '../support/docs.mjs';
import { pdfOf } from '../support/formats/pdf.mjs';
import { failure, modelServer, packageRoot, runNode } from '../support/index.mjs';

const sources = Object.assign({}, ...pages.filter((page) => page.startsWith('docs/recipes/')).map(filesOf));

/** By file. Each is given a folder of its own, in which the compiled recipe is `main.mjs`. */
const checks = {
  async 'invoices.mts'(t, cwd) {
    const invoice = { supplier: 'Acme', number: 'A7', due: null, currency: 'EUR', total: 40 };
    const { model, run } = await withModel(t, cwd, JSON.stringify(invoice));
    assert.match((await run()).stderr, /^inputFiles .*There is no folder.*\n$/);

    mkdirSync(join(cwd, 'invoices'));
    writeFileSync(join(cwd, 'invoices/a.pdf'), pdfOf(1));
    writeFileSync(join(cwd, 'invoices/b.pdf'), '');
    const first = await run();
    assert.deepEqual([first.code, first.stdout], [1, 'Acme 40.00\n']);
    assert.match(first.stderr, /b\.pdf" is empty/);

    writeFileSync(join(cwd, 'invoices/b.pdf'), pdfOf(2));
    const second = await run();
    assert.deepEqual([second.code, second.stdout], [0, 'Acme 40.00\n'.repeat(2)]);
    assert.deepEqual(
      model.requests.map(({ text }) => text.match(/"filename":"(.*?)"/)[1]),
      ['a.pdf', 'b.pdf'],
    );
    const [header, row] = readFileSync(join(cwd, 'invoices.csv'), 'utf8')
      .trim()
      .replaceAll('"', '')
      .split('\r\n');
    assert.ok(read('docs/recipes/pdfs-to-csv.md').includes(header.replaceAll(',', ', ')));
    assert.match(row, /,Acme,A7,,EUR,40,completed,$/);
  },

  async 'review.mts'(t, cwd) {
    const revise = JSON.stringify({ notes: 'Give the price.', decision: 'revise' });
    const approve = JSON.stringify({ notes: '', decision: 'approve' });
    const content = await withModel(t, cwd, ['A lamp.', revise, 'A lamp at $59.', approve]);
    assert.equal((await content.run()).stdout, 'Approved: A lamp at $59.\n');
    assert.match(content.model.prompts()[2], /Draft: A lamp\.[^]*Give the price/);

    const stubborn = await withModel(t, cwd, (_, { body }) => (body.response_format ? revise : 'A lamp.'));
    const { code, stdout } = await stubborn.run();
    assert.deepEqual(
      [code, stdout, stubborn.model.requests.length],
      [1, 'Not approved: Give the price.\n', 6],
    );
  },

  async 'chat.mts'(t, cwd) {
    const model = await modelServer(t, (prompt, { body }) =>
      prompt === 'Fail'
        ? failure(400)
        : `Heard ${body.messages.filter(({ role }) => role === 'user').map(({ content }) => content)}`,
    );
    async function serve(use) {
      const env = { ...process.env, OPENAI_BASE_URL: model.baseUrl, PORT: '0' };
      const server = spawn(process.execPath, ['main.mjs'], { cwd, env, stdio: ['ignore', 'pipe', 'ignore'] });
      const closed = once(server, 'close');
      try {
        const { value: line } = await createInterface(server.stdout)[Symbol.asyncIterator]().next();
        await use(async (user, body) => {
          const headers = { authorization: `Bearer ${user}-token` };
          const response = await fetch(`${line.split(' ').at(-1)}/chat`, { method: 'POST', headers, body });
          return response.ok ? response.text() : response.status;
        });
      } finally {
        server.kill();
        await closed;
      }
    }
    await serve(async (say) => {
      assert.deepEqual([await say('ann', 'one'), await say('bob', 'two')], ['Heard one', 'Heard two']);
      assert.deepEqual(
        [await say('eve', 'Hi'), await say('ann', ''), await say('ann', 'Fail')],
        [401, 400, 502],
      );
    });
    await serve(async (say) => assert.equal(await say('ann', 'three'), 'Heard one,three'));
  },

  'before.mts': (t, cwd) => translatesTwice(t, cwd, 4),
  'after.mts': (t, cwd) => translatesTwice(t, cwd, 2),
};

async function withModel(t, cwd, script) {
  const model = await modelServer(t, script);
  return { model, run: () => runNode(['main.mjs'], { cwd, env: { OPENAI_BASE_URL: model.baseUrl } }) };
}

async function translatesTwice(t, cwd, requests) {
  const { model, run } = await withModel(t, cwd, (prompt) => (prompt === 'Thank you' ? 'Merci' : 'Bonjour'));
  for (let round = 0; round < 2; round++) assert.equal((await run()).stdout, 'Bonjour\nMerci\n');
  assert.equal(model.requests.length, requests);
}

test('the recipes compile under strict, and do what their pages say', async (t) => {
  const names = Object.keys(sources);
  assert.deepEqual(names.toSorted(), Object.keys(checks).toSorted());

  const built = projectFolder(t, sources);
  const tsc = join(packageRoot, 'node_modules/typescript/bin/tsc');
  const flags = ['--strict', '--module', 'nodenext', '--types', 'node'];
  const { code, stdout } = await runNode([tsc, ...flags, ...names], { cwd: built, timeout: 120_000 });
  assert.deepEqual({ code, stdout }, { code: 0, stdout: '' });

  for (const name of names) {
    const compiled = readFileSync(join(built, name.replace(/ts$/, 'js')));
    await t.test(name, (one) => checks[name](one, projectFolder(one, { 'main.mjs': compiled })));
  }
});
