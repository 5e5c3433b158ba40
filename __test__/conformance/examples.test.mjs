import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { email, supportDesk } from '../../examples/support-desk.mjs';
import { contentsOf } from '../support/command.mjs';
import { failure, modelServer, packageRoot, runNode, tempFolder } from '../support/index.mjs';

const ticket = (fields) =>
  JSON.stringify({ customerName: 'Maria', orderNumber: 4711, problem: 'damaged', ...fields });

function start(t, { example = 'answer-email', env, files } = {}) {
  return runNode([join(packageRoot, `examples/${example}.mjs`)], { cwd: tempFolder(t, files), env });
}

test('npm start routes each ticket, says where its file and page are, and can be run again', async (t) => {
  const cwd = tempFolder(t);
  for (let round = 0; round < 2; round++) {
    const { code, stdout } = await runNode([join(packageRoot, 'examples/start.mjs')], { cwd });
    assert.equal(code, 0);
    const read = (label) => readFileSync(new RegExp(`^${label}: +(.+)`, 'm').exec(stdout)[1], 'utf8');
    const file = read('Output file').replaceAll('"', '');
    assert.match(file, /id,text,sort\.kind,sort\.topic,order\.number,order\.dollars,reply,status/);
    assert.match(file, /^1,.*,refund,payment,4712,59,,completed,/m);
    assert.deepEqual(
      contentsOf(read('Run page')).rows.map(({ steps }) => steps.map(({ name }) => name).join()),
      ['sort,order', 'sort,reply', 'sort'],
    );
  }
});

test('npm start exits with 1 when the provider refuses the key', async (t) => {
  const server = await modelServer(t, () => failure(401));
  const { code, stdout } = await start(t, { example: 'start', env: { OPENAI_BASE_URL: server.baseUrl } });
  assert.equal(code, 1);
  assert.match(stdout, /The API key was refused/);
  assert.doesNotMatch(stdout, /Output file/);
});

test('with no provider, the example replays its recording and says so in one line', async (t) => {
  const { code, stdout, stderr } = await start(t);
  assert.deepEqual({ code, stderr }, { code: 0, stderr: '' });
  assert.match(stdout, /^Replaying answers recorded from \S+ .*OPENAI_API_KEY.*\n\n/);
  assert.match(stdout, /We will refund your \$59\.\n\nRun completed\.\n$/);
});

const places = {
  'the environment': (url) => ({ env: { OPENAI_BASE_URL: url } }),
  '.env': (url) => ({ files: { '.env': `OPENAI_BASE_URL=${url}\n` } }),
};

for (const [place, configure] of Object.entries(places)) {
  test(`with a provider in ${place}, the example runs live`, async (t) => {
    const server = await modelServer(t, [ticket(), 'So sorry.']);
    const { code, stdout } = await start(t, configure(server.baseUrl));
    assert.equal(code, 0);
    assert.doesNotMatch(stdout, /Replaying/);
    assert.match(stdout, /So sorry\. We will send you a new blue teapot\./);
  });
}

test('when the provider refuses the key, the example says so and exits with 1', async (t) => {
  const server = await modelServer(t, [failure(401)]);
  const { code, stdout } = await start(t, { env: { OPENAI_BASE_URL: server.baseUrl } });
  assert.equal(code, 1);
  assert.match(stdout, /The API key was refused/);
});

test('the support desk promises nothing for a problem that is not damage', async () => {
  const { status, outputs } = await supportDesk({
    generateText: () => ({ text: ticket({ problem: 'late' }) }),
  }).run({ email });
  assert.deepEqual([status, outputs.at(-1)], ['stopped', 'Passed to a person.']);
});

test('the triage example replays its recording, and files each ticket with its topic and reply', async (t) => {
  const { code, stdout, stderr } = await start(t, { example: 'triage' });
  assert.deepEqual({ code, stderr }, { code: 0, stderr: '' });
  assert.deepEqual(stdout.match(/^\d+ \[\w+\]/gm), ['0041 [payment]', '0042 [delivery]', '0043 [delivery]']);
  assert.match(stdout, /second payment\.\n {2}We.re looking into it, and we.ll get back/);
});

test('the review example replays its recording, and publishes the revised draft', async (t) => {
  const { code, stdout, stderr } = await start(t, { example: 'review-cycle' });
  assert.deepEqual({ code, stderr }, { code: 0, stderr: '' });
  assert.deepEqual(stdout.match(/^\w+$/gm), ['write', 'review', 'revise', 'review', 'publish']);
  assert.match(stdout, /publish\n.*\$59/);
});

test('the review example passes a draft to an editor after three revisions', async (t) => {
  const server = await modelServer(t, 'A lamp.');
  const { stdout } = await start(t, { example: 'review-cycle', env: { OPENAI_BASE_URL: server.baseUrl } });
  assert.match(stdout, /Passed to an editor\. Add the price/);
  assert.equal(server.requests.length, 4);
});
