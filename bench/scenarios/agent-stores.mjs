import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { checkAll } from '../harness/check.mjs';
import { withCleanups } from '../harness/cleanups.mjs';
import { timed, watched } from '../harness/meters.mjs';
import { answerFor, promptFor } from '../server/script.mjs';
import { prose, shapedEndpoint } from '../server/shapes.mjs';

const VECTORS = 257;

export const title = 'sessions, the cache, guardrails, memory and knowledge, per call';
export const adapter = 'agent-stores';
export const cases = [
  { label: 'turn 1,000, last 100 messages from SQLite', job: 'session', size: 1000, limit: 100, calls: 200 },
  { label: 'turn 1,000, all from SQLite', job: 'session', size: 1000, limit: 1e6, calls: 20 },
  { label: 'cache hit', job: 'cached', size: 0, calls: 5000 },
  { label: 'cache hit, 1 MB prompt', job: 'cached', size: 1e6, calls: 20 },
  { label: 'guardrails', job: 'guarded', size: 1000, calls: 1000 },
  { label: 'guardrails, 1 MB answer', job: 'guarded', size: 1e6, calls: 10 },
  { label: 'Memory.add', job: 'remember', size: 10_000, calls: 1000 },
  { label: 'Memory.add, at maxEntries of 10,000', job: 'remember', size: 10_000, full: true, calls: 500 },
  { label: 'agent with 10,000 documents', job: 'recall', size: 10_000, calls: 500 },
  { label: 'task with 10,000 documents', job: 'recall', size: 10_000, inTask: true, calls: 500 },
  { label: 'addBatch of 100,000', job: 'addBatch', size: 100_000, calls: 1 },
  { label: 'clear of 100,000', job: 'clear', size: 100_000, calls: 1 },
  { label: 'addFile of 10 MB', job: 'addFile', size: 1e7, calls: 1 },
  { label: 'addBatch of 2,000, embedded by a server', job: 'addBatch', size: 2000, by: 'server', calls: 1 },
  {
    label: 'addBatch of 2,000, embedded by a function',
    job: 'addBatch',
    size: 2000,
    by: 'function',
    calls: 1,
  },
  { label: 'search of 10,000, embedded', job: 'search', size: 10_000, by: 'server', calls: 20 },
];
export const metrics = {
  cpuUs: { label: 'CPU µs' },
  // A server's other requests wait that long. Browsers call 50 ms a long task.
  stallMs: { label: 'stall ms', goal: { limit: 50 } },
};

const documentsOf = (count) =>
  Array.from({ length: count }, (_, id) => ({
    id: String(id),
    content: `About ticket-${id}. ${prose(280)}`,
    metadata: { desk: id % 9 },
  }));

function openBase({ KnowledgeBase }, { at, path, by, after }) {
  const { baseUrl, apiKey } = at('embedded', VECTORS);
  const vector = Float32Array.from({ length: 1536 }, (_, index) => Math.sin(index));
  const base = new KnowledgeBase({
    path: path(),
    embeddings: by === 'server' ? { model: 'text-embedding-3-small', baseUrl, apiKey } : undefined,
    embeddingProvider: by === 'function' ? { embed: () => vector } : undefined,
  });
  after(() => base.close());
  return base;
}

/** Each gives `call(id)`, and `expected(id)` if that is not the usual answer. */
const JOBS = {
  async session({ createAgent, db }, { at, path, size, limit, after }) {
    const database = db(`sqlite:${path()}`);
    after(() => database.close());
    const turns = Array.from({ length: size }, (_, id) => [
      { role: 'user', content: promptFor(id) },
      { role: 'assistant', content: answerFor(id) },
    ]);
    await database.saveMessages('long', turns.flat());
    const options = { stream: false, db: database, sessionId: 'long', historyLimit: limit };
    const agent = createAgent(at('counted'), options);
    return {
      call: (id) => agent.chat(promptFor(id)),
      expected: (id) => answerFor(Math.min(size + id, limit / 2) + 1),
    };
  },
  async cached({ createAgent }, { at, size }) {
    const agent = createAgent(at('large'), { stream: false, cache: true });
    const prompt = promptFor(0) + prose(size);
    await agent.start(prompt);
    return { call: () => agent.start(prompt), expected: () => answerFor(0) };
  },
  guarded({ createAgent, builtinGuardrails: { maxLength, blockedWords } }, { at, size }) {
    const checks = [maxLength(2 * size), blockedWords(['password', 'secret', 'token'])];
    const agent = createAgent(at('long'), { stream: false, guardrails: { input: checks, output: checks } });
    return { call: (id) => agent.start(promptFor(id)), expected: (id) => `ticket-${id}${prose(size)}` };
  },
  async remember({ Memory }, { path, size, full, after }) {
    const memory = new Memory({ path: path(), maxEntries: full && size });
    after(() => memory.close());
    memory.fromJSON(documentsOf(size));
    await memory.search('ticket');
    return { call: async (id) => (await memory.add(answerFor(id))).content };
  },
  async recall(ours, params) {
    const knowledge = openBase(ours, params);
    await knowledge.addBatch(documentsOf(params.size));
    // The server refuses a request that is too short to hold five documents.
    const agent = ours.createAgent(params.at('large', 1500), { stream: false, knowledge });
    const inTask = async (id) => {
      const task = new ours.Task({ description: promptFor(id), agent });
      return (await new ours.Team({ agents: [agent], tasks: [task], verbose: false }).start())[0];
    };
    return { call: params.inTask ? inTask : (id) => agent.start(promptFor(id)) };
  },
  addBatch(ours, params) {
    const [base, documents] = [openBase(ours, params), documentsOf(params.size)];
    return { call: async () => (await base.addBatch(documents), base.size), expected: () => params.size };
  },
  async clear(ours, params) {
    const base = openBase(ours, params);
    await base.addBatch(documentsOf(params.size));
    return { call: async () => (base.clear(), (await base.search('ticket')).length), expected: () => 0 };
  },
  addFile(ours, params) {
    const [base, file] = [openBase(ours, params), params.path()];
    writeFileSync(file, prose(params.size));
    return { call: async () => (await base.addFile(file)).content.length, expected: () => params.size };
  },
  async search(ours, params) {
    const base = openBase(ours, params);
    await base.addBatch(documentsOf(params.size));
    // Documents that share a vector tie.
    const call = async (id) => (await base.search(`ticket-${id}`))[0].document.id % VECTORS;
    return { call, expected: (id) => id % VECTORS };
  },
};

export function measure(ours, { origin, job, calls, ...params }) {
  return withCleanups(async ({ after }) => {
    const folder = mkdtempSync(join(tmpdir(), 'praisonai-bench-'));
    after(() => rmSync(folder, { recursive: true }));
    const path = () => join(folder, crypto.randomUUID());
    const at = (shape, size = params.size) => shapedEndpoint(origin, shape, size);
    const { call, expected = answerFor } = await JOBS[job](ours, { ...params, at, path, after });
    let nextId = 0;
    const round = async (meter) => {
      const [first, results] = [nextId, []];
      const figures = await meter(async () => {
        while (results.length < calls) results.push(await call(nextId++));
      });
      checkAll(results, calls, (index) => expected(first + index));
      return figures;
    };
    // A call that cannot be repeated is long, so that the timer adds little to its CPU.
    const { stallMs, cpuUs } = await round(watched);
    return { stallMs, cpuUs: (calls === 1 ? cpuUs : (await round(timed)).cpuUs) / calls };
  });
}
