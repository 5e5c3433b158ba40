// The kinds of work in the soak. Each checks what it gets back, and throws what a user would catch.

import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { tool } from 'praisonai';
import { batch } from './batches.mjs';
import { attachments, longFile, rowsOfFile } from './files.mjs';
import { decisionFor, question, textFor } from './script.mjs';
import { sessions, storedSessions } from './sessions.mjs';
import { TAGGED, checkReport, checkRows, itemsOf, loopOver, rowTeam, team } from './shared.mjs';
import { onWorkers } from './workers.mjs';

/** Some jobs share an agent or a team that lives as long as the process. Their requests are never failed. */
export const LASTING = {
  async cache({ random, signal, agent, lasting }) {
    const tag = `cached.${random.below(50)}`;
    const cached = lasting(() => agent({ cache: true }));
    assert.equal(await cached.start(question('text', tag), { signal }), textFor(tag));
  },

  async 'shared team'(job) {
    const { tag, signal, agent, lasting } = job;
    const shared = lasting(() =>
      team(agent(), [
        {
          name: 'name',
          handler: ({ variables }) => ({ output: variables.tag, variables: { at: variables.tag } }),
        },
        { name: 'ask', description: question('text', '{{at}}') },
      ]),
    );
    checkReport(job, await shared.run({ tag }, { signal }), 2, ({ name }) =>
      name === 'ask' ? textFor(tag) : tag,
    );
  },

  'stored sessions': storedSessions,
  workers: onWorkers,
};

export const FRESH = {
  async chat({ tag, signal, agent }) {
    const [chatter, history] = [agent(), []];
    for (const turn of [`${tag}.1`, `${tag}.2`]) {
      history.push(question('text', turn), textFor(turn));
      assert.equal(await chatter.chat(question('text', turn), { signal }), textFor(turn));
    }
    assert.deepEqual(
      chatter.getHistory().map(({ content }) => content),
      history,
    );
  },

  async 'agent.stream()'({ tag, random, signal, agent }) {
    const [expected, isSlow, leaves] = [textFor(tag), random.oneIn(3), random.oneIn(3)];
    let text = '';
    for await (const piece of agent({ stream: true }).stream(question('text', tag), { signal })) {
      assert.ok(expected.startsWith((text += piece)), `${tag} streamed ${text.slice(-200)}`);
      if (leaves) return;
      if (isSlow) await sleep(20);
    }
    assert.equal(text, expected);
  },

  async tools({ tag, random, signal, agent }) {
    const ran = [];
    const echo = tool({
      name: 'echo',
      parameters: TAGGED,
      execute: (input, context) => (
        ran.push(input.tag),
        sleep(random.below(10), `echo:${input.tag}`, context)
      ),
    });
    const answer = await agent({ tools: [echo] }).chat(question('tools', tag), { signal });
    assert.deepEqual([answer, ...ran], [`echo:${tag}.a echo:${tag}.b`, `${tag}.a`, `${tag}.b`]);
  },

  async handlers(job) {
    const { tag, random, signal, agent } = job;
    const tasks = [
      { name: 'wait', handler: (context) => sleep(random.below(20), tag, { signal: context.signal }) },
      { name: 'ask', description: question('text', tag) },
      {
        name: 'join',
        dependsOn: ['wait', 'ask'],
        handler: ({ results }) => results.wait.raw + results.ask.raw,
      },
    ];
    const report = await team(agent(), tasks, { process: 'parallel' }).run(undefined, { signal });
    checkReport(
      job,
      report,
      3,
      ({ name }) => ({ wait: tag, ask: textFor(tag), join: tag + textFor(tag) })[name],
    );
  },

  async 'typed output'(job) {
    const { tag, signal, agent } = job;
    const tasks = [{ description: question('json', tag), outputPydantic: TAGGED }];
    checkReport(job, await team(agent(), tasks).run(undefined, { signal }), 1, ({ parsed }) => {
      assert.deepEqual(parsed, { tag });
      return JSON.stringify({ tag });
    });
  },

  async routing(job) {
    const { tag, signal, agent } = job;
    const tasks = [
      { name: 'choose', description: question('decision', tag), routing: { left: 'left', right: 'right' } },
      ...['left', 'right'].map((name) => ({ name, handler: () => name, nextTasks: 'exit' })),
    ];
    checkReport(job, await team(agent(), tasks).run(undefined, { signal }), 2, () => decisionFor(tag));
  },

  async loop(job) {
    const items = itemsOf(job);
    const report = await team(job.agent(), [loopOver('items')]).run({ items }, { signal: job.signal });
    checkReport(job, report, items.length, ({ index }) => textFor(items[index]));
  },

  async 'team.stream()'(job) {
    const { random, signal, agent } = job;
    const [items, leaves] = [itemsOf(job), random.oneIn(3)];
    const [texts, looping] = [items.map(() => ''), team(agent({ stream: true }), [loopOver('items')])];
    for await (const { type, index, text, output, report } of looping.stream({ items }, { signal })) {
      if (type === 'token') texts[index] += text;
      if (type === 'retry') texts[index] = '';
      if (type === 'taskEnd' && index !== undefined && output.status === 'completed') {
        assert.equal(texts[index], textFor(items[index]));
      }
      if (type === 'report')
        return checkReport(job, report, items.length, (entry) => textFor(items[entry.index]));
      if (leaves && random.oneIn(8)) return undefined;
    }
    return assert.fail('The stream ended with no report.');
  },

  async runId(job) {
    const { tag, signal, agent, store } = job;
    const items = itemsOf(job);
    const stored = team(agent(), [loopOver('items')], { store });
    const run = async (options) =>
      checkReport(job, await stored.run({ items }, options), items.length, ({ index }) =>
        textFor(items[index]),
      );
    const indexes = (report, test) => report.tasks[0]?.items?.filter(test).map(({ index }) => index) ?? [];
    const done = indexes(await run({ runId: tag, signal }), ({ status }) => status === 'completed');
    // An abort ends the first call only.
    job.allowTime();
    const resumed = indexes(await run({ runId: tag }), (item) => item.resumed);
    assert.deepEqual(
      done.filter((index) => !resumed.includes(index)),
      [],
    );
  },

  async budget(job) {
    const [items, requests] = [itemsOf(job), 1 + job.random.below(6)];
    if (job.isRough || requests < items.length) job.expect('BUDGET_EXCEEDED');
    const limited = team(job.agent(), [loopOver('items')], { budget: { requests } });
    const report = await limited.run({ items }, { signal: job.signal });
    assert.ok(report.usage.requests <= requests);
    if (report.status === 'budget_exceeded') assert.equal(report.usage.requests, requests);
    checkReport(job, report, items.length, ({ index }) => textFor(items[index]));
  },

  async 'team for each row'(job) {
    const { tag, random, signal, agent, store } = job;
    const [items, runId] = [itemsOf(job), random.oneIn(3) ? tag : undefined];
    const outer = team(agent(), [{ loopOver: 'items', team: rowTeam(agent()) }], { store });
    checkRows(job, await outer.run({ items }, { runId, signal }), items);
    if (!runId) return;
    job.allowTime();
    checkRows(job, await outer.run({ items }, { runId }), items);
  },

  async 'calls in handlers'(job) {
    const [items, agent] = [itemsOf(job), job.agent()];
    const inner = team(agent, [{ description: question('text', '{{at}}') }]);
    const handler = async ({ item, index }) =>
      index % 2 ? agent.start(question('text', item)) : (await inner.start({ at: item }))[0];
    // The inner calls get no signal: cancelling the run must end them.
    const report = await team(agent, [{ loopOver: 'items', handler }]).run({ items }, { signal: job.signal });
    checkReport(job, report, items.length, ({ index }) => textFor(items[index]));
    if (!job.isRough && report.status === 'completed') assert.equal(report.usage.requests, items.length);
  },

  'rows of a file': rowsOfFile,
  'long file': longFile,
  attachments,
  sessions,
  batch,
};
