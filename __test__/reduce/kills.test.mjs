import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { xlsx } from '../files/workbooks/write.mjs';
import { ticketAnswer } from '../inner-teams/tickets.mjs';
import { modelServer, packageRoot, tempFolder } from '../support/index.mjs';

const PROGRAM = `
  import { Agent, Team } from 'praisonai';
  import { Kind, Order } from ${JSON.stringify(new URL('../inner-teams/tickets.mjs', import.meta.url))};
  const agents = [new Agent({ instructions: 'Help.', verbose: false })];
  const perTicket = new Team({ agents, tasks: [
    { name: 'sort', description: 'Sort this ticket: {{text}}', outputSchema: Kind,
      routing: { refund: 'order', angry: 'reply', spam: 'exit' } },
    { name: 'order', description: 'Extract the order: {{text}}', outputSchema: Order, nextTasks: 'exit' },
    { name: 'reply', description: 'Answer this {{sort.topic}} complaint: {{text}}' },
  ] });
  const outputs = await new Team({ agents, tasks: [
    { name: 'tickets', inputFile: 'tickets.xlsx', team: perTicket, outputFile: 'done.csv' },
    { name: 'themes', reduce: 'tickets', groupBy: 'sort.topic', description: 'What do people complain of?' },
  ] }).start({}, { runId: 'march' });
  console.log(JSON.stringify(outputs));`;

const [ROWS, KILLS] = [300, 20];
const digest = (prompt) => createHash('sha256').update(prompt).digest('hex');

/** Long replies make a topic take several calls, and a theme depends on every byte that led to it. */
function reply(prompt) {
  if (prompt.startsWith('What')) return `Theme ${digest(prompt)}`;
  return ticketAnswer(prompt) + (prompt.startsWith('Answer') ? digest(prompt).repeat(40) : '');
}

test('a team for each row and its themes survive twenty kills', async (t) => {
  const ticket = (id) => [id, `${['refund', 'angry', 'spam'][id % 3]} topic${id % 4} no. ${id}`];
  const workbook = xlsx([{ rows: [['id', 'text'], ...Array.from({ length: ROWS }, (_, id) => ticket(id))] }]);
  let [child, fatal, kills] = [undefined, new Set(), 0];
  const server = await modelServer(t, (prompt) => {
    if (!child.killed && fatal.delete(prompt)) kills += Number(child.kill('SIGKILL'));
    return reply(prompt);
  });
  async function finish(cwd) {
    const env = { ...process.env, OPENAI_BASE_URL: server.baseUrl };
    child = spawn(process.execPath, ['--input-type=module', '-e', PROGRAM], { cwd, env });
    const [printed, errors, [code]] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, 'close'),
    ]);
    if (child.killed) return finish(cwd);
    assert.equal(code, 0, errors);
    return [JSON.parse(printed), readFileSync(join(cwd, 'done.csv'), 'utf8')];
  }
  function job() {
    const cwd = tempFolder(t, { 'tickets.xlsx': workbook });
    mkdirSync(join(cwd, 'node_modules'));
    symlinkSync(packageRoot, join(cwd, 'node_modules', 'praisonai'), 'junction');
    return finish(cwd);
  }

  const unbroken = await job();
  assert.equal(unbroken[0].length, ROWS + 4);
  // Ordered by their digests, which spreads them the same way each time.
  const prompts = server.prompts().toSorted((one, other) => digest(one).localeCompare(digest(other)));
  const some = (start, most) => prompts.filter((prompt) => start.test(prompt)).slice(0, most);
  fatal = new Set([
    ...some(/^(?!What)/, KILLS - 7),
    ...some(/^What[^]*\nResults/, 5),
    ...some(/\nPartial/, 2),
  ]);
  assert.deepEqual(await job(), unbroken);
  assert.equal(kills, KILLS);
  t.diagnostic(`${prompts.length} calls unbroken, ${server.requests.length - prompts.length} with kills`);
});
