// The program whose stores are in `files/`. An earlier release ran each job once, and the tests run it again.
// A handler's or a tool's source is part of its records' keys, so nothing here may be edited or reformatted.

import { readFileSync } from 'node:fs';
import { Agent, builtinGuardrails, createKnowledgeBase, db, guardrail, handoff, handoffFilters, LLMGuardrail, mcp, Memory, Team, tool } from 'praisonai';
import { recordedModel } from 'praisonai/testing';
import { z } from 'zod';

/** A key holds the server's address too, so this one is fixed, and the test's server is its proxy. */
const baseUrl = 'http://model.invalid/v1';
const isFirst = process.env.CALL === 'first';

/** What handlers, tools and model objects did in this process. */
export const acts = [];
const act = (what) => (acts.push(what), what);

const agent = (options) => new Agent({ name: 'clerk', instructions: 'Help.', llm: 'small', baseUrl, verbose: false, ...options });
const team = (tasks, options) => new Team({ agents: [agent()], tasks, store: 'sqlite:runs.db', verbose: false, ...options });

class SizedModel {
  calls = 0;
  constructor(size) {
    this.size = size;
  }
  generateText({ messages }) {
    this.calls++;
    return { text: act(`${this.size}: ${messages.at(-1).content}`) };
  }
}

const pay = tool({ name: 'pay', parameters: z.object({ sum: z.number() }), execute: ({ sum }) => act(`paid ${sum}`) });
const PIXEL = 'data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
const countOf = ({ input }) => input.match(/o\d #|Flaky #/g).length;
const prices = Object.fromEntries(Array.from({ length: 300 }, (_, at) => [`p${at}`, { cents: at }]));

export const teams = {
  chain: () => team([
    { name: 'draft', description: 'Draft on {{topic}}.', expectedOutput: 'A line' },
    { name: 'long', handler: () => act('long').repeat(1200) },
    { name: 'count', handler: ({ input, previousResult, results, variables }) => {
      variables.log.push(act('count'));
      delete variables.scratch;
      return { output: `${input.length} ${previousResult.length} ${results.draft.raw}`, variables: { when: new Date(5), tags: new Set(['a']) } };
    } },
    { name: 'step', execute: (input, context) => act(`step ${input.length} ${context.get('topic')}`) },
    'Sum up, as of {{when}}.',
  ], { variables: { topic: 'tea', log: [], scratch: 1 } }),

  loops: () => team([
    { name: 'extract', description: 'Extract {{item}}.', loopOver: 'orders' },
    { name: 'check', description: 'Check {{item}}: {{previous}}', loopOver: 'orders' },
    { name: 'price', loopOver: 'orders', concurrency: 1, handler: ({ item, index, previousResult, variables }) => {
      variables.seen.push(act(`price ${item}`));
      return `${index} ${variables.prices[item].cents} ${previousResult}`;
    } },
  ], { variables: { orders: ['p1', 'p2', 'p1'], prices, seen: [] } }),

  unrelatedLoops: () => team([
    { name: 'extract', description: 'Extract {{item}}.', loopOver: 'orders' },
    { name: 'reply', description: 'Reply to {{item}}.', loopOver: 'customers' },
    { name: 'email', loopOver: 'staff', handler: ({ item }) => act(`email ${item}`) },
  ], { variables: { orders: ['o1', 'o2'], customers: ['Ann', 'Bo', 'Ann'], staff: ['Cy', 'Cy'] } }),

  images: () => team([{ name: 'see', description: 'Describe it.', images: ['{{item}}'], loopOver: 'photos' }], { variables: { photos: [PIXEL] } }),

  files: () => team([
    { name: 'label', description: 'Label {{text}}.', inputFile: 'rows.csv', outputFile: 'labels.jsonl' },
    { name: 'again', description: 'Grade {{text}}.', inputFile: 'labels.jsonl' },
  ]),

  typed: () => team([
    { name: 'zod', description: 'JSON for zod.', outputPydantic: z.object({ score: z.number(), note: z.string().optional() }) },
    { name: 'plain', description: 'JSON for a schema.', outputPydantic: { type: 'object', properties: { score: { type: 'number' } }, required: ['score'] } },
    { name: 'guarded', description: 'Be brief.', guardrails: { input: [builtinGuardrails.maxLength(500)], output: [guardrail({ name: 'kind', check: (text) => !text.includes('rude') })] } },
  ]),

  routes: () => team([
    { name: 'write', isStart: true, rerun: true, nextTasks: ['review'], description: 'Write.' },
    { name: 'review', rerun: true, routing: { redo: ['write'], fine: ['halt'] }, handler: ({ variables }) => (act('review'), ++variables.round < 2 ? 'redo' : 'fine') },
    { name: 'halt', nextTasks: ['never'], handler: () => ({ output: act('halt'), stopWorkflow: true }) },
    { name: 'never', handler: () => act('never') },
  ], { variables: { round: 0 } }),

  recall: () => team([{ name: 'lunch', description: 'Suggest a lunch.', knowledge: ['Lunch is at noon.'] }]),

  modelObject: (size = 'big') => team([{ name: 'ask', description: '{{item}}', loopOver: 'words' }], {
    agents: [agent({ llm: new SizedModel(size), baseUrl: undefined })],
    variables: { words: ['one', 'two'] },
  }),

  helpers: () => team([
    { name: 'agentTool', description: 'Use the expert.', tools: [agent({ name: 'expert' })] },
    { name: 'functionTool', description: 'Use a function.', tools: [function double(value) { return value * 2; }] },
    { name: 'handoff', description: 'Pass it on.', agent: agent({ handoffs: [agent({ name: 'a' }), handoff({ agent: agent({ name: 'b' }), condition: handoffFilters.topic('on') })] }) },
    { name: 'judged', description: 'Be fair.', guardrails: new LLMGuardrail({ instructions: 'Judge.', llm: 'small', llmConfig: { baseUrl }, check: () => true }) },
    { name: 'builtIn', description: 'Be safe.', guardrails: [builtinGuardrails.maxLength(99), builtinGuardrails.blockedWords(['rude'])] },
  ]),

  manager: () => team([{ name: 'lead', description: 'Lead.' }], { process: 'hierarchical', manager: agent({ name: 'boss' }) }),

  // The rest were left unfinished.
  tools: () => team([
    { name: 'first', description: 'Begin.', loopOver: 'others' },
    { name: 'settle', description: 'Settle {{item}}.', loopOver: 'bills', tools: [pay] },
  ], { variables: { others: ['x'], bills: ['now', 'later'] } }),

  recovery: () => team([
    { name: 'extract', description: '{{item}}', loopOver: 'orders' },
    { name: 'reply', description: 'Reply to {{item}}.', loopOver: 'customers' },
    { name: 'email', loopOver: 'customers', retainFullContext: true, handler: ({ item }) => act(`email ${item}`) },
    { name: 'log', dependsOn: ['extract'], handler: (context) => act(context.currentStep) },
    { name: 'count', dependsOn: ['extract'], handler: (context) => act(`count ${countOf(context)}`) },
  ], { variables: { orders: ['o1', 'Flaky', 'o3'], customers: ['Ann', 'Bo'] } }),

  charge: () => team([
    { name: 'quote', description: 'Quote.' },
    { name: 'charge', handler: ({ idempotencyKey }) => ({ output: act(idempotencyKey), success: !isFirst }) },
  ]),

  approval: () => team([
    { name: 'draft', description: 'Apologise.', needsApproval: 'result' },
    { name: 'total', needsApproval: 'result', handler: () => act('total') },
    { name: 'send', description: 'Send it.', needsApproval: true, handler: ({ input }) => act(`sent: ${input}`) },
  ], { process: 'parallel' }),
};

export function summary({ status, outputs, tasks, variables, approvals }) {
  const { prices: _, ...rest } = variables;
  const json = JSON.stringify(rest, (_, value) => (value instanceof Set ? [...value] : value));
  return { status, outputs, parsed: tasks.map(({ parsed }) => parsed ?? null), variables: JSON.parse(json), approvals };
}

export const jobs = {
  ...Object.fromEntries(Object.entries(teams).map(([runId, make]) => [runId, async ({ size, ...options } = {}) => {
    const report = await make(size).run(runId === 'chain' ? 'For the newsletter.' : undefined, { runId, ...options });
    if (options.dryRun) return { requests: report.requests };
    return { ...summary(report), file: runId === 'files' ? readFileSync('labels.jsonl', 'utf8') : undefined };
  }])),

  async mcp() {
    const server = await mcp({ command: process.execPath, args: ['mcp-server.mjs'] });
    const report = await team([{ name: 'look', description: 'Look.', tools: server.tools }]).run(undefined, { runId: 'mcp' });
    await server.close();
    return summary(report);
  },

  async session() {
    const chats = db('sqlite:chats.db');
    if (isFirst) await agent({ db: chats, sessionId: 'ada', tools: [pay] }).chat('Settle now.');
    return chats.getMessages('ada');
  },

  async memory() {
    const memory = new Memory({ path: 'memory.db', userId: 'ann' });
    if (isFirst) for (const text of ['Ann is allergic to peanuts.', 'The office is in Austin.']) await memory.add(text, 'user', { from: 'form' });
    return { size: memory.size, found: await memory.search('peanuts') };
  },

  async knowledge() {
    const embed = (text) => (text.endsWith('.') && act('embed'), [/revenue|financ/i, /hire|staff/i].map((topic) => Number(topic.test(text))));
    const base = createKnowledgeBase({ path: 'knowledge.db', embeddingProvider: { embed } });
    if (isFirst) await base.addBatch([{ id: 'money', content: 'Revenue was $5 million.', metadata: { year: 1 } }, { id: 'people', content: 'We hired 15.' }]);
    return base.search('How are our finances?');
  },

  async recording() {
    const llm = recordedModel('answers.json', isFirst ? { mode: 'record', llm: 'small', llmConfig: { baseUrl } } : {});
    const recorded = (options) => agent({ llm, baseUrl: undefined, ...options });
    return [
      await recorded({ tools: [pay] }).start('Settle now.'),
      await recorded({ outputSchema: z.object({ score: z.number(), note: z.string().optional() }) }).start('JSON for zod.'),
    ];
  },
};
