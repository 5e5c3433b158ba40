import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { chatServer } from '../../examples/chat-server.mjs';
import { email, supportDesk } from '../../examples/support-desk.mjs';
import { contentsOf } from '../support/command.mjs';
import { gate } from '../support/fixture.mjs';
import { failure, listen, modelServer, packageRoot, runNode, tempFolder } from '../support/index.mjs';
import { calls, resultsOf, stalls } from '../support/tool-calls.mjs';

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

test('the chat server streams two users’ chats from one agent, each with their own orders', async (t) => {
  const rest = gate();
  const model = await modelServer(t, (prompt, request) => {
    if (prompt.startsWith('Orders')) return calls('my_orders');
    return prompt === 'Thanks' ? stalls('You are', rest.opened) : resultsOf(request).join();
  });
  const port = await listen(t, chatServer({ baseUrl: model.baseUrl }));
  const post = (name, body) =>
    fetch(`http://127.0.0.1:${port}/chat`, {
      method: 'POST',
      headers: { authorization: `Bearer ${name}-token` },
      body,
    });
  const say = async (name, body) => (await post(name, body)).text();

  const [ann, bob] = await Promise.all([say('ann', 'Orders of Ann?'), say('bob', 'Orders of Bob?')]);
  assert.deepEqual(
    [ann, bob].map((events) => events.match(/working|teapot|lamp|done/g).join()),
    ['working,teapot,done', 'working,lamp,done'],
  );
  const reader = (await post('bob', 'Thanks')).body.pipeThrough(new TextDecoderStream()).getReader();
  assert.match((await reader.read()).value, /"text":"You are"/);
  assert.deepEqual(model.requests.at(-1).text.match(/Ann|Bob|teapot/g), ['Bob']);
  await reader.cancel();
  await model.requests.at(-1).closed;
  assert.deepEqual([(await post('eve', 'Hi')).status, (await post('ann', ' ')).status], [401, 400]);
});

test('the two users’ example replays its recording, in which each is told their own name', async (t) => {
  const { code, stdout, stderr } = await start(t, { example: 'two-users' });
  assert.deepEqual({ code, stderr }, { code: 0, stderr: '' });
  for (const name of ['Ann', 'Bob'])
    assert.match(stdout, new RegExp(`${name}: What is my name\\?\n.*${name}`));
});
