// What a generated team can be made of. A new shape or feature is one entry here.

import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Team, tool } from 'praisonai';
import { z } from 'zod';
import { failure } from '../support/index.mjs';
import { pdfOf } from '../support/formats/pdf.mjs';
import { callsAll } from '../support/tool-calls.mjs';

/** Each sets the `edges` of a plan's tasks, which are task options, and may add a task that `decides`. */
export const SHAPES = {
  sequence() {},
  parallel(plan, { chance }) {
    plan.process = 'parallel';
    plan.tasks.forEach((task, index) => {
      const earlier = plan.tasks.slice(0, index).filter(() => chance(0.5));
      task.edges = { dependsOn: earlier.map(({ name }) => name) };
    });
  },
  branches({ tasks }, { pick }) {
    const [first, second] = tasks.map(({ name }) => name);
    const edges = { routing: { left: first, right: second, both: [first, second] } };
    const decides = [pick(['left', 'right', 'both'])];
    tasks.unshift({ name: 'sort', kind: pick(['model', 'handler']), features: [], edges, decides });
  },
  cycle({ tasks }, { pick }) {
    for (const task of tasks.slice(0, -1)) task.edges = { rerun: true };
    const edges = { rerun: true, routing: { again: tasks[0].name, done: tasks.at(-1).name } };
    const decides = [...pick([['again'], ['again', 'again']]), 'done'];
    tasks.splice(-1, 0, { name: 'review', kind: 'handler', features: [], edges, decides });
  },
};

export const has = (task, ...names) =>
  task.features.some((name) => names.some((start) => name.startsWith(start)));
export const isLoop = (task) => has(task, 'loop');
const isModel = (task) => task.kind === 'model';
const isHandler = (task) => task.kind === 'handler';
const endsWith = (messages, words) => JSON.stringify(messages.at(-1).content).includes(words);
const isCorrected = (messages) => messages.filter(({ role }) => role === 'user').length > 1;

/** Gives its rows anew for each visit of a loop. */
class Cursor {
  constructor(rows) {
    this.rows = rows;
  }

  async *[Symbol.asyncIterator]() {
    for (const id of this.rows) yield { id };
  }
}

/** The id of a handler's item, or of a row of an output file. A file has it in its name. */
export const idOf = (item) => item?.id ?? item?.name?.split('-')[1];

/** The task before this one, if it has always ended by the time this one starts. */
function predecessor(task, { shape, tasks }) {
  if (shape === 'parallel') return tasks.find(({ name }) => name === task.edges.dependsOn.at(-1));
  return shape === 'branches' ? undefined : tasks[tasks.indexOf(task) - 1];
}

/** Has the model call a tool before it answers, in one turn with a call for each of `parts`. */
function addTool(draft, name, parts, { run = async (work) => work, ...options } = {}) {
  const execute = ({ work, on, part }) =>
    draft.effect('tool', work, `${name} ${on} ${part}`, () => run(work, on + part));
  const parameters = z.object({ work: z.string(), on: z.string(), part: z.number() });
  (draft.agent.tools ??= []).push(tool({ name, description: name, parameters, execute, ...options }));
  draft.replies.push(({ work, on, messages }) => {
    if (messages.some((message) => message.tool_calls?.[0].function.name === name)) return undefined;
    const call = (part) => ({ name, arguments: JSON.stringify({ work, on, part }) });
    return {
      reply: callsAll(
        parts.map((part) => ({ id: `${name}_${part}`, type: 'function', function: call(part) })),
      ),
    };
  });
}

/** Asks another agent. Outside a loop `chat()` would add to its history, which does not outlast a call of the run. */
function asker({ newAgent }, planned, role) {
  const agent = newAgent(`${planned.name}_${role}`);
  return (prompt) => (isLoop(planned) ? agent.chat(prompt) : agent.start(prompt));
}

/**
 * A task gets a feature at these `odds` if it `fits`, which may look at the features above it. `apply` changes
 * the task's draft: see `team.mjs`. A feature that is `neutral` must change no result, so the plain run lacks it.
 */
export const FEATURES = {
  'loop over an output file': {
    odds: 0.5,
    fits(task, plan) {
      const writer = predecessor(task, plan);
      return (
        !task.decides &&
        writer &&
        isLoop(writer) &&
        has(writer, 'output file') &&
        !has(writer, 'loop over files')
      );
    },
    apply({ task, folder }, planned, plan) {
      const { name, features } = predecessor(planned, plan);
      const isCsv = features.includes('output file .csv');
      Object.assign(
        task,
        { inputFile: join(folder, `${name}.${isCsv ? 'csv' : 'jsonl'}`) },
        isCsv && { header: true },
      );
      task.description += ' It was: {{output}}';
    },
  },
  'loop over a list': {
    odds: 0.4,
    fits: (task) => !task.decides && !isLoop(task),
    apply: ({ task }) => (task.loopOver = 'rows'),
  },
  'loop over a file': {
    odds: 0.4,
    fits: (task) => !task.decides && !isLoop(task),
    apply: ({ task, folder }) => Object.assign(task, { inputFile: join(folder, 'rows.csv'), header: true }),
  },
  'loop over an iterable': {
    odds: 0.15,
    fits: (task) => !task.decides && !isLoop(task),
    apply({ task, variables }, _, { rows }) {
      task.loopOver = `${task.name}_rows`;
      variables[task.loopOver] = new Cursor(rows);
    },
  },
  'loop over files': {
    odds: 0.15,
    fits: (task) => !task.decides && !isLoop(task),
    apply({ task, folder }, _, { rows }) {
      const files = `${task.name}_files`;
      mkdirSync(join(folder, files), { recursive: true });
      rows.forEach((id, index) => writeFileSync(join(folder, files, `${100 + index}-${id}`), id));
      task.inputFiles = `${folder}/${files}/*`;
      task.description = task.description.replace('{{item.id}}', '{{content}}');
    },
  },
  ...Object.fromEntries(
    ['jsonl', 'csv'].map((extension) => [
      `output file .${extension}`,
      {
        odds: 0.35,
        fits: (task) => !has(task, 'output file'),
        apply({ task, folder }) {
          task.outputFile = join(folder, `${task.name}.${extension}`);
          if (task.rerun) task.overwrite = true;
        },
      },
    ]),
  ),
  'a row that fails': {
    odds: 0.2,
    fits: isLoop,
    apply({ task, replies, steps }) {
      const bad = `${task.name} on r1`;
      replies.push(({ work }) => work === bad && { reply: failure(400), outcome: 'failed' });
      steps.push(({ work }) => {
        if (work === bad) throw new Error('A bad row.');
      });
    },
  },
  'goes on after a failure': {
    odds: 0.5,
    fits: (task) => has(task, 'a row that fails'),
    apply: ({ task }) => (task.onError = 'continue'),
  },
  'results not kept': {
    odds: 0.4,
    fits: (task, plan) => isLoop(task) && has(task, 'output file') && task === plan.tasks.at(-1),
    apply: ({ task }) => (task.keepResults = false),
  },
  tools: {
    odds: 0.4,
    fits: isModel,
    apply: (draft) => addTool(draft, 'look', [1, 2]),
  },
  'web search': {
    odds: 0.2,
    fits: isModel,
    apply(draft) {
      const search = (query) => {
        const [work, on] = JSON.parse(query);
        return draft.effect('tool', work, `search ${on}`, async () => [{ url: `https://a.example/${on}` }]);
      };
      draft.agent.web = { search };
      draft.replies.push(({ work, on, messages }) => {
        if (messages.some((message) => message.tool_calls?.[0].id === 'search')) return undefined;
        const call = { name: 'web_search', arguments: JSON.stringify({ query: JSON.stringify([work, on]) }) };
        return { reply: callsAll([{ id: 'search', type: 'function', function: call }]) };
      });
    },
  },
  'approval of a tool': {
    odds: 0.15,
    fits: isModel,
    apply: (draft) => addTool(draft, 'send', [1], { needsApproval: !draft.plain }),
  },
  'a tool that calls an agent': {
    odds: 0.2,
    fits: isModel,
    apply(draft, planned) {
      const ask = asker(draft, planned, 'expert');
      addTool(draft, 'consult', [1], { run: (work, on) => ask(`${work}, given ${on}`) });
    },
  },
  'a handler that calls an agent': {
    odds: 0.4,
    fits: isHandler,
    apply(draft, planned) {
      const ask = asker(draft, planned, 'helper');
      draft.steps.push(async ({ work, on }) => ask(`Check ${work}: ${await ask(`${work}, given ${on}`)}`));
    },
  },
  'a handler that runs a team': {
    odds: 0.2,
    fits: isHandler,
    apply({ task, newAgent, steps }) {
      const agents = [newAgent(`${task.name}_member`)];
      const team = new Team({
        agents,
        tasks: ['{{work}}, given {{on}}', 'Sum up {{work}}.'],
        verbose: false,
      });
      steps.push((given) => team.start(given));
    },
  },
  'a tool that fails': {
    odds: 0.1,
    fits: isModel,
    apply: (draft) =>
      addTool(draft, 'broken', [1], { run: () => Promise.reject(new Error('It is broken.')) }),
  },
  handoff: {
    odds: 0.15,
    fits: isModel,
    apply(draft) {
      const name = `${draft.task.name}_second`;
      draft.agent.handoffs = [draft.newAgent(name, {}, { format: (text) => draft.format(text) })];
      const call = { name: `transfer_to_${name}`, arguments: '{}' };
      draft.replies.push(() => ({ reply: callsAll([{ id: 'handoff', type: 'function', function: call }]) }));
    },
  },
  schema: {
    odds: 0.3,
    fits: (task) => !task.decides,
    apply(draft) {
      draft.task.outputPydantic = z.object({ label: z.string() });
      draft.format = (label) => JSON.stringify({ label });
    },
  },
  'guardrail that rewrites': {
    odds: 0.25,
    fits: (task) => !task.decides,
    apply({ task }) {
      // Rewriting twice gives another text, so a stored answer that is rewritten again shows.
      const check = (text) => ({ status: 'passed', modifiedContent: text.replace('says', 'says, checked,') });
      task.guardrails = {
        input: (text) => ({ status: 'passed', modifiedContent: `${text}\nBe kind.` }),
        output: check,
      };
    },
  },
  'guardrail that blocks a first answer': {
    odds: 0.2,
    fits: (task) => isModel(task) && !task.decides,
    apply(draft) {
      draft.agent.guardrails = (text) => !text.includes('rude');
      draft.replies.push(
        ({ messages }) => !isCorrected(messages) && { reply: draft.format('rude'), outcome: 'rejected' },
      );
    },
  },
  'a first answer that does not fit': {
    odds: 0.3,
    fits: (task) => isModel(task) && has(task, 'schema'),
    apply: ({ replies }) =>
      replies.push(({ messages }) => !isCorrected(messages) && { reply: '{}', outcome: 'rejected' }),
  },
  reflection: {
    odds: 0.2,
    fits: isModel,
    apply({ task, replies }) {
      task.reflection = { rounds: 2 };
      replies.unshift(({ messages }) => {
        if (!endsWith(messages, 'strict critic')) return undefined;
        const critique = messages.at(-2).content;
        return { reply: JSON.stringify({ critique, satisfied: /says\D*[0-4]/.test(critique) }) };
      });
      // After a plan, a revision has no tools to call.
      replies.unshift(({ messages }) => task.planning && endsWith(messages, 'A review of your answer') && {});
    },
  },
  planning: {
    odds: 0.15,
    fits: isModel,
    apply({ task, replies }) {
      task.planning = true;
      replies.unshift(
        ({ messages }) => endsWith(messages, 'Write a plan') && { reply: '{"steps":["One.","Two."]}' },
        ({ messages }) => endsWith(messages, 'The steps are over') && {},
      );
    },
  },
  'a plan that waits': {
    odds: 0.4,
    neutral: true,
    fits: (task) => has(task, 'planning'),
    apply: ({ task }) => (task.planning = { needsApproval: true }),
  },
  'autonomy that asks first': {
    odds: 0.25,
    neutral: true,
    // A call that fails is asked about again on each resume, so that run would never settle.
    fits: (task) => has(task, 'tools') && !has(task, 'a tool that fails'),
    apply: ({ task }) => (task.autonomy = 'auto_edit'),
  },
  'autonomy that runs all': {
    odds: 0.2,
    neutral: true,
    fits: (task) => has(task, 'tools', 'web search') && !has(task, 'autonomy'),
    apply: ({ task }) => (task.autonomy = 'full_auto'),
  },
  attachments: {
    odds: 0.2,
    fits: isModel,
    apply: ({ task }) =>
      (task.attachments = ['data:,Some notes.', `data:;base64,${pdfOf(1).toString('base64')}`]),
  },
  cache: {
    odds: 0.25,
    neutral: true,
    fits: isModel,
    apply: ({ task }) => (task.caching = true),
  },
  fallback: {
    odds: 0.2,
    neutral: true,
    fits: isModel,
    apply: ({ agent, connection }) => (agent.fallback = [{ llm: 'gpt-4o', ...connection }]),
  },
  ...Object.fromEntries(
    ['input', 'result'].map((kind) => [
      `approval of the ${kind}`,
      {
        odds: 0.12,
        neutral: true,
        fits: (task) => !has(task, 'approval of the'),
        apply: ({ task }) => (task.needsApproval = kind),
      },
    ]),
  ),
  'variable by key': {
    odds: 0.4,
    fits: isHandler,
    apply(draft) {
      draft.variables.seen = {};
      draft.setsKey = true;
    },
  },
  'variable that counts': {
    odds: 0.4,
    fits: isHandler,
    apply({ task, variables, steps }) {
      // Rows that run side by side would count in any order.
      if (task.loopOver || task.inputFile) task.concurrency = 1;
      variables[`${task.name}_count`] = 0;
      steps.push((_, context) => ++context.variables[`${task.name}_count`]);
    },
  },
  'reads a variable': {
    odds: 0.8,
    fits: (task, plan) => predecessor(task, plan)?.features.includes('variable that counts'),
    apply({ task, steps }, planned, plan) {
      const name = `${predecessor(planned, plan).name}_count`;
      task.description += ` Count: {{${name}}}.`;
      steps.push((_, context) => context.variables[name]);
    },
  },
  'sees every result': {
    odds: 0.15,
    fits: isModel,
    apply: ({ task }) => (task.retainFullContext = true),
  },
  'as the step of an inner team': {
    odds: 0.3,
    // A row's variables are its own, and its file has the fields of a schema in place of the text.
    fits: (task) =>
      !task.decides &&
      !has(task, 'variable', 'reads a variable', 'loop over an output file') &&
      !(has(task, 'schema') && has(task, 'output file')),
    apply: (draft) => (draft.isStep = true),
  },
  hooks: {
    odds: 0.2,
    neutral: true,
    apply: ({ task }) => (task.hooks = { async onTaskStart() {}, async onTaskComplete() {} }),
  },
};
