// Checks what `evaluate()` was given, and finds the task that it names.
import { agentChecks } from '../agent/agent';
import { llmCheck } from '../model/llm';
import { llmConfigChecks, TUNING } from '../model/llm-config';
import { optionError } from '../shared/errors';
import { isRecord } from '../shared/json';
import {
  callable,
  check,
  checkOptions,
  either,
  flag,
  limit,
  listOf,
  name,
  record,
  show,
  type Check,
  type Checks,
} from '../shared/options';
import { runChecks } from '../shared/run-options';
import { callerChecks } from '../stores/sessions';
import { budgetCheck } from '../team/budget';
import type { Plan } from '../team/plan';
import { approvalsCheck } from '../team/resume/approvals';
import { hasRows, type Step } from '../team/step';
import { taskCheck, taskChecks, type TaskReference } from '../team/task';
import type { EvaluateOptions, Variant } from './types';

const OWNER = 'evaluate()';
const TRUTHS = ['expected', 'score', 'reference', 'judge'] as const;

const only = (checks: Record<string, Check>, keys: string[]): Record<string, Check> =>
  Object.fromEntries(keys.map((key) => [key, checks[key]!]));

const modelChecks = only(agentChecks, ['llm', 'prices', ...Object.keys(llmConfigChecks)]);
/** The options of a variant that are its task's. The others are its agent's. */
export const OF_TASK: string[] = [
  ...'description expectedOutput outputSchema agent handler team tools guardrails knowledge'.split(' '),
  ...'web reflection planning images attachments fallback maxRetries'.split(' '),
  ...TUNING,
];
const variantChecks = {
  ...modelChecks,
  ...only(agentChecks, ['instructions', 'role', 'goal', 'backstory']),
  ...only(taskChecks, OF_TASK),
};

const objectOf = (expected: string, each: Check): Check =>
  check(expected, (value) => isRecord(value) && listOf('', each).test(Object.values(value)));
const names = listOf('names', name);

const checks: Checks<EvaluateOptions> = {
  ...runChecks,
  task: taskCheck,
  sample: limit,
  expected: either(name, objectOf("an object such as { topic: '{{label}}' }", name)),
  score: callable,
  reference: either(llmCheck, record),
  fields: names,
  judge: record,
  hide: names,
  variants: objectOf("an object of variants by name, such as { current: {}, cheap: { llm: '…' } }", record),
  input: either(
    check('text', (value) => typeof value === 'string'),
    record,
  ),
  runId: name,
  approvals: approvalsCheck,
  batch: either(flag, record),
  context: callerChecks.context,
  budget: budgetCheck,
  verbose: flag,
};

export function refusal(why: string): Error {
  return optionError(`${OWNER}: ${why}`);
}

/** With only a notice, a misspelt option would be paid for, and give a score of something else. */
function checkStrictly(path: string, options: object, table: Record<string, Check>): void {
  checkOptions(OWNER, undefined, isRecord(options) ? known(options, table) : options, table, path);
  const unknown = Object.keys(options).find((key) => !Object.hasOwn(table, key));
  if (unknown)
    throw refusal(`${path}${unknown} is not an option. There are ${Object.keys(table).join(', ')}.`);
}

function known(options: object, table: object): object {
  return Object.fromEntries(Object.entries(options).filter(([key]) => Object.hasOwn(table, key)));
}

export function checkEvaluateOptions(options: EvaluateOptions): void {
  checkStrictly('', options, checks);
  const { task, expected, reference, fields, judge, variants } = options;
  if (!task) throw refusal('it needs a task.');
  const truths = TRUTHS.filter((key) => options[key]);
  if (truths.length !== 1)
    throw refusal(
      `set one of ${TRUTHS.join(', ')}${truths.length > 0 ? `, not ${truths.join(' and ')}` : ''}.`,
    );
  if (fields && !reference) throw refusal('fields needs reference.');
  const empty = Object.entries({ expected, fields, variants }).find(
    ([, own]) => own && Object.keys(own).length === 0,
  );
  if (empty) throw refusal(`${empty[0]} is empty.`);
  for (const [key, variant] of Object.entries(variants ?? {}))
    checkStrictly(`variants.${key}.`, variant, variantChecks);
  if (reference) checkStrictly('reference.', referenceOf(options)!, variantChecks);
  if (judge) checkStrictly('judge.', judge, { ...modelChecks, criteria: name });
  if (judge && !judge.criteria?.trim()) throw refusal('judge needs criteria.');
}

export function referenceOf({ reference }: EvaluateOptions): Variant | undefined {
  return llmCheck.test(reference) ? ({ llm: reference } as Variant) : ((reference as Variant) ?? undefined);
}

/** The loop, then each step down to the one that is scored. */
export function pathTo(plan: Plan, task: TaskReference): Step[] {
  const find = (key: 'name' | 'ownName'): Step[] => plan.steps.filter((step) => step[key] === task);
  const found =
    typeof task !== 'string'
      ? [plan.stepFor(task)]
      : find('name').length > 0
        ? find('name')
        : find('ownName');
  if (!found[0] || found.length > 1) {
    const which = found.length > 1 ? 'Several steps have' : 'No task has';
    const all = plan.steps.map((step) => step.name).join(', ');
    throw refusal(
      `${which} the name ${show(typeof task === 'string' ? task : task.name)}. The tasks are ${all}.`,
    );
  }
  const path = [found[0]];
  while (path[0]!.outer) path.unshift(path[0]!.outer);
  const [loop, ...steps] = path as [Step, ...Step[]];
  if (!hasRows(loop) || loop.reduces)
    throw refusal(`"${loop.name}" has no rows to draw from. It needs loopOver, inputFile or inputFiles.`);
  const inner = steps.slice(0, -1).find((step) => step.loops);
  if (inner)
    throw refusal(`"${found[0].name}" runs several times in a row. Score "${inner.name}" as a whole.`);
  return path;
}
