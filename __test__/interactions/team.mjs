// From a plan to a team, and to the script that the model server follows for it.

import { Agent, Team } from 'praisonai';
import { FEATURES, idOf, isLoop } from './features.mjs';
import { digest } from './plan.mjs';

/**
 * A feature changes a draft: the options of its `task` and `agent`, the team's `variables`, and how the answer
 * is `format`ted. A handler runs all `steps`, and its output depends on what they return. The model gives the
 * first of `replies` that applies, or else a text that depends on all that it was sent.
 *
 * `work` names a task or one of its rows, and `on` is a digest of what that was given.
 */
function draftOf(planned, plan, call, variables, scripts) {
  const { name, edges, decides } = planned;
  const draft = {
    task: { name, description: `${name} on ${isLoop(planned) ? '{{item.id}}' : 'all'}.`, ...edges },
    agent: {},
    variables,
    steps: [],
    replies: [],
    format: (text) => decides?.[0] ?? text,
    plain: call.plain,
    folder: call.folder,
    connection: call.connection,
    effect: call.effect,
    /** Another agent. The model gives it plain answers, unless there is a `script` of `replies` and `format`. */
    newAgent(name, options, script) {
      scripts.set(name, script);
      return new Agent({
        // A resume knows a handler's agents by name, and other seeds' teams are in this process too.
        name: script ? name : `${name}_${digest(plan)}`,
        instructions: `You are ${name}.`,
        verbose: false,
        ...call.connection,
        ...options,
      });
    },
  };
  for (const feature of planned.features.map((name) => FEATURES[name])) {
    if (!(feature.neutral && call.plain)) feature.apply(draft, planned, plan);
  }
  return draft;
}

function handlerOf({ task: { name }, steps, format, effect, setsKey }, { decides }) {
  return (context) => {
    const [work, on] = [`${name} on ${idOf(context.item) ?? 'all'}`, digest(context.previousResult)];
    return effect('handler', work, on, async () => {
      const found = [];
      for (const step of steps) found.push(await step({ work, on }, context));
      // Not a step, since only a handler's own source shows that it adds to a small variable.
      if (setsKey) context.variables.seen[work + on] = true;
      if (!decides) return format(`${work} says ${digest([on, found])}`);
      const round = context.variables.round ?? 0;
      return { output: decides[round], variables: { round: round + 1 } };
    });
  };
}

const OF_STEP =
  /^(description|agent|handler|attachments|outputPydantic|guardrails|caching|needsApproval|hooks|reflection|planning|autonomy)$/;

/** The step is named `output`, so that its column is that of a plain loop. A handler before it passes on its input. */
function asInnerTeam(task) {
  const part = (isOfStep) =>
    Object.fromEntries(Object.entries(task).filter(([key]) => OF_STEP.test(key) === isOfStep));
  const pass = { name: 'before', handler: ({ previousResult }) => previousResult };
  return { ...part(false), team: new Team({ tasks: [pass, { ...part(true), name: 'output' }] }) };
}

const partsOf = (content) => (Array.isArray(content) ? content : [{ text: content ?? '' }]);

/** A message less its order, which depends on what the provider can cache. */
function linesOf(content) {
  const lines = partsOf(content).flatMap((part) => part.text?.split('\n') ?? JSON.stringify(part));
  return lines.filter((line) => line && line !== 'Task:').toSorted();
}

/** The description comes first, or has a label if it has moved. */
function workOf(content) {
  const text = partsOf(content)
    .map((part) => part.text ?? '')
    .join('');
  return text
    .split('Task:\n')
    .at(-1)
    .match(/\w+ on \w+/)[0];
}

export function build(plan, call, options) {
  const variables = {};
  const scripts = new Map();
  const tasks = plan.tasks.map((planned) => {
    const draft = draftOf(planned, plan, call, variables, scripts);
    const task =
      planned.kind === 'model'
        ? { ...draft.task, agent: draft.newAgent(planned.name, draft.agent, draft) }
        : { ...draft.task, handler: handlerOf(draft, planned) };
    return draft.isStep ? asInnerTeam(task) : task;
  });
  const { process, concurrency } = plan;
  const team = () => new Team({ tasks, variables, process, concurrency, verbose: false, ...options });

  function script({ messages }) {
    const { content } = messages.find(({ role }) => role === 'user');
    const [work, on] = [workOf(content), digest(linesOf(content))];
    const key = digest(messages.map((message) => ({ ...message, content: linesOf(message.content) })));
    const { replies = [], format = String } =
      scripts.get(messages[0].content.match(/You are (\w+)/)[1]) ?? {};
    const special = replies.map((reply) => reply({ work, on, messages })).find(Boolean);
    return { work, key, reply: format(`${work} says ${key}`), ...special };
  }
  return { team, script };
}
