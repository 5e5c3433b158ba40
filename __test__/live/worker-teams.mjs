// The teams that the tests of workers run, both in their own process and on workers.

import { appendFileSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Agent, Memory, Team, tool } from 'praisonai';
import { z } from 'zod';

const team = (tasks, options) => () => new Team({ tasks: tasks(), verbose: false, ...options?.() });
const asking = (agent, options) => () => ({
  agents: [new Agent({ name: 'Helper', instructions: 'Help.', ...agent })],
  ...options,
});
const range = (length) => Array.from({ length }, (_, index) => index);
/** Tells the test what was done, and by whom. */
const note = (...parts) => appendFileSync(process.env.NOTES, `${JSON.stringify([process.pid, ...parts])}\n`);

class Client {
  pid = process.pid;
  greet(name) {
    return `Hello ${name}`;
  }
}

/** Each must give the same report in one process and on workers. */
export const scenarios = {
  handlers: team(
    () => [
      {
        name: 'start',
        handler: ({ variables }) => ({
          output: variables.client.greet(variables.who),
          variables: { ...variables, when: new Date(5), tags: new Set(['a']) },
        }),
      },
      { name: 'long', handler: () => 'long '.repeat(2000) },
      {
        name: 'read',
        description: 'For {{who}}',
        handler: async ({ input, previousResult, variables, results }) => [
          input,
          previousResult.length,
          variables.when.getTime(),
          [...variables.tags],
          results.start.raw,
        ],
      },
      {
        name: 'step',
        execute: (input, context) => (context.set('size', input.length), context.get('start')),
      },
      { name: 'deep', handler: ({ variables }) => variables.nested.seen.push('x') },
      { name: 'drop', handler: ({ variables }) => void delete variables.tags },
    ],
    () => ({ variables: { client: new Client(), nested: { seen: [] } } }),
  ),
  routing: team(() => [
    {
      name: 'triage',
      handler: ({ variables }) => variables.who,
      routing: { ada: 'draft', default: 'other' },
    },
    { name: 'other', handler: () => 'never', nextTasks: ['exit'] },
    {
      name: 'draft',
      rerun: true,
      handler: ({ variables }) => ({ output: 'draft', variables: { round: (variables.round ?? 0) + 1 } }),
      when: '{{round}} < 3',
      thenTask: 'draft',
      elseTask: 'publish',
    },
    { name: 'publish', handler: ({ variables }) => `after ${variables.round}` },
  ]),
  joins: team(() => [
    { name: 'split', isStart: true, handler: () => 'split', nextTasks: ['slow', 'quick'] },
    { name: 'slow', handler: () => sleep(50, 'slow'), nextTasks: ['join'] },
    { name: 'quick', handler: () => 'quick', nextTasks: ['join'] },
    { name: 'join', handler: ({ input }) => input },
  ]),
  loops: team(
    () => [
      {
        name: 'list',
        handler: () => ({ variables: { rows: range(700).map((id) => ({ id, at: new Date(id) })) } }),
      },
      {
        name: 'first',
        loopOver: 'rows',
        handler: ({ item, index }) => {
          item.seen = true;
          return `${item.at.getTime()}/${index}`;
        },
      },
      { name: 'second', loopOver: 'rows', description: 'Row {{item.id}}' },
      {
        name: 'third',
        loopOver: 'rows',
        handler: ({ previousResult, item }) => `${previousResult.length} ${item.seen}`,
      },
      {
        name: 'sum',
        handler: ({ results, previousResult, variables }) => [
          results.first.items.length,
          previousResult.length,
          variables.rows[9].seen,
        ],
      },
    ],
    asking(),
  ),
  files: team(() => [
    {
      name: 'read',
      inputFile: 'people.csv',
      header: true,
      outputFile: 'out.csv',
      overwrite: true,
      keepResults: false,
      handler: ({ item }) => item.name.toUpperCase(),
    },
    { name: 'count', handler: ({ results }) => [results.read.raw, results.read.counts] },
  ]),
  counter: team(
    () => [
      { loopOver: 'items', handler: ({ variables }) => void variables.count++ },
      { handler: ({ variables }) => variables.count },
    ],
    () => ({ variables: { items: range(40), count: 0 } }),
  ),
  failures: team(
    () => [
      {
        name: 'throws',
        handler() {
          throw Object.assign(new RangeError('Too far'), { code: 'E_FAR' });
        },
      },
      { name: 'blocked', dependsOn: ['throws'], handler: () => 'never' },
      { name: 'copes', dependsOn: ['throws'], skipOnFailure: true, handler: () => 'coped' },
      {
        name: 'some',
        loopOver: 'items',
        handler: ({ item }) => (item % 7 ? item : { success: false, error: `No ${item}` }),
      },
      { name: 'paired', loopOver: 'items', handler: ({ previousResult }) => previousResult },
      { name: 'refused', description: 'Refuse this' },
    ],
    asking({}, { variables: { items: range(30) } }),
  ),
  failedChanges: team(
    () => [
      {
        loopOver: 'moves',
        handler({ item, variables }) {
          if ((variables.stock += item) < 0) throw new Error('No stock');
        },
      },
      {
        handler({ variables }) {
          variables.why = 'bad';
          throw new Error('Bad');
        },
      },
      { maxRetries: 3, retryDelay: 0, handler: ({ variables }) => ({ success: ++variables.tries === 3 }) },
      { outputPydantic: z.number(), handler: () => ({ output: 'none', variables: { refused: true } }) },
      { loopOver: 'pairs', handler: ({ item }) => item.push(item.length) },
      { handler: ({ variables }) => variables },
    ],
    () => ({ variables: { moves: [5, -1, -1, -1], stock: 0, tries: 0, pairs: [[], [7]] } }),
  ),
  stops: team(() => [
    { handler: () => 'before' },
    { handler: () => ({ output: 'enough', stopWorkflow: true }) },
    { handler: () => 'never' },
  ]),
  stopsInLoop: team(
    () => [
      {
        loopOver: 'items',
        concurrency: 1,
        handler: ({ item }) => ({ output: item, stopWorkflow: item === 41 }),
      },
      { handler: () => 'never' },
    ],
    () => ({ variables: { items: range(200) } }),
  ),
  models: team(
    () => [
      {
        name: 'typed',
        description: 'Date for {{who}}',
        outputPydantic: z.object({ on: z.string().transform((on) => new Date(on)) }),
      },
      { name: 'year', handler: ({ results }) => results.typed.parsed.on.getUTCFullYear() },
      {
        name: 'tools',
        description: 'Use the tool',
        tools: [tool({ name: 'add', description: 'Adds', execute: () => 3 })],
      },
      {
        name: 'quotes',
        description: 'Go on',
        agentConfig: { name: 'Quoter', instructions: 'After {previous_result}' },
      },
      {
        name: 'guarded',
        description: 'Secret word',
        guardrails: {
          input: [(text) => ({ status: 'passed', modifiedContent: text.replace('Secret', 'Plain') })],
        },
      },
      { name: 'recalls', description: 'What of the tool?' },
    ],
    () => ({
      ...asking()(),
      memory: new Memory(),
      budget: { requests: 100, prices: { input: 1, output: 2 } },
    }),
  ),
};

const overItems = (task, options) => team(() => [{ name: 'each', loopOver: 'items', ...task }], options);

const ONE_BY_ONE = { description: '{{item}}', concurrency: 1, maxRetries: 1 };

export const teams = {
  ...scenarios,
  noted: overItems({
    async handler({ item, idempotencyKey, variables, signal }) {
      note(item, idempotencyKey);
      await sleep(variables.waitMs ?? 0, null, { signal });
      return item === variables.failing ? { success: false } : `${variables.label ?? 'done'} ${item}`;
    },
  }),
  hooked: overItems({ handler: ({ item }) => item }, () => ({
    onTaskStart: (task) => note('start', task.name),
    onTaskComplete: (task, output) => note('end', output.raw),
  })),
  stopsLate: overItems({
    handler: ({ item }) => sleep(item === 3 ? 200 : 1, { output: item, stopWorkflow: item === 3 }),
  }),
  filed: team(() => [
    { handler: () => 'text', outputFile: 'out.txt', callback: () => note(readFileSync('out.txt', 'utf8')) },
  ]),
  remembers: team(
    () => range(4).map((id) => ({ handler: () => sleep(150, id) })),
    () => ({ memory: { search: () => [], add: (content) => note(content) } }),
  ),
  slowFile: team(() => [{ inputFile: 'rows.txt', handler: ({ item }) => (note(item), sleep(20, item)) }]),
  careful: team(
    () => ['Pay'],
    () =>
      asking({
        tools: [
          tool({ name: 'pay', description: 'Pays', needsApproval: !process.env.CARELESS, execute() {} }),
        ],
      })(),
  ),
  looksUp: overItems({ description: 'Look {{item}} up' }, () =>
    asking({
      tools: [tool({ name: 'read', description: 'Reads', execute: () => readFileSync('table', 'utf8') })],
    })(),
  ),
  asks: overItems({ description: '{{item}}' }, asking()),
  fallsBack: overItems({ description: '{{item}}' }, asking({ fallback: ['gpt-4o'], apiKey: () => 'token' })),
  oneByOne: overItems(ONE_BY_ONE, asking({}, { onTaskStart: () => note('start') })),
  impatient: overItems({ ...ONE_BY_ONE, outageTimeout: 0 }, asking()),
  pays: overItems(ONE_BY_ONE, () =>
    asking({ tools: [tool({ name: 'pay', description: 'Pays', execute: () => note('paid') })] })(),
  ),
  asksFirst: team(
    () => [{ description: 'Pay', needsApproval: true, maxRetries: 1 }],
    () =>
      asking({
        tools: [tool({ name: 'pay', description: 'Pays', needsApproval: true, execute: () => note('paid') })],
      })(),
  ),
  asksToFile: overItems({ description: '{{item}}', outputFile: 'out.jsonl', concurrency: 2 }, asking()),
  handlesToFile: overItems({
    outputFile: 'out.jsonl',
    concurrency: 1,
    handler: ({ item, variables }) =>
      item > 0 ? variables.label : { success: false, stopWorkflow: variables.stops },
  }),
  fatal: team(() => [{ handler: () => process.exit(1) }]),
  edited: overItems({ description: process.env.WORDING ?? 'Say {{item}}' }, asking()),
  attached: overItems({ description: 'Read.', attachments: ['{{item}}'] }, asking()),
  limited: overItems({ description: '{{item}}' }, asking({ rateLimit: { requestsPerMinute: 3000 } })),
  requests: overItems(
    { description: '{{item}}' },
    asking({}, { budget: { requests: 25, prices: { input: 1, output: 2 } } }),
  ),
  large: overItems({ description: '{{item}}' }, asking({}, { budget: { requests: 300 } })),
  tokens: overItems({ description: '{{item}}' }, asking({ maxTokens: 3 }, { budget: { tokens: 1000 } })),
  approved: overItems({ description: 'Draft {{item}}', needsApproval: 'result' }, asking()),
  keyed: team(
    () => [{ description: 'Hello' }, { handler: ({ variables }) => variables.token.length }],
    () => ({ ...asking({ apiKey: 'sk-provider-secret' })(), variables: { token: 'team-variable-secret' } }),
  ),
};
