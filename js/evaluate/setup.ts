// What an evaluation is to run, worked out from its options before anything is paid for.
import { isRecord } from '../shared/json';
import { show } from '../shared/options';
import type { Step } from '../team/step';
import type { Team } from '../team/team';
import type { TeamOptions } from '../team/team-options';
import { Files } from './files';
import { columnsIn } from './labels';
import { checkFields, fieldsOf, WHOLE } from './matching';
import { checkEvaluateOptions, pathTo, referenceOf, refusal } from './options';
import type { EvaluateOptions, Variant } from './types';

const DEFAULT_SAMPLE = 100;

export interface Setup extends Pick<TeamOptions, 'llm' | 'store' | 'budget' | 'verbose'> {
  /** The loop, then each step down to the one that is scored. */
  path: Step[];
  /** Those of the variants that are scored. */
  names: string[];
  /**
   * Those, and then any reference. `task` is the name of each one's task in its team, and `path` its whole name.
   * The first takes the place of the scored task, and has its name.
   */
  variants: { name: string; task: string; path: string; variant: Variant }[];
  sample: number;
  loopVar: string;
  /** By field, what `expected` gives. */
  templates: Map<string, string>;
  /** The columns that no task may see. */
  hidden: string[];
  files: Files;
}

export function setUp(team: Team, options: EvaluateOptions): Setup {
  const plan = team?.parts?.plan;
  if (!plan) throw refusal(`it takes a Team and then its options, not ${show(team)}.`);
  checkEvaluateOptions(options);
  const path = pathTo(plan, options.task);
  const [{ loopVar = 'item', inputFiles }, step] = [path[0]!.task.options, path.at(-1)!];
  const [named, reference] = [Object.entries(options.variants ?? { current: {} }), referenceOf(options)];
  const variants = (reference ? [...named, ['(reference)', reference] as const] : named).map(
    ([name, variant], at) => {
      const suffix = at > 0 ? `:${name}` : '';
      return { name, variant, task: step.ownName + suffix, path: step.name + suffix };
    },
  );

  const templates = templatesOf(options, step, named[0]![1], loopVar);
  for (const { variant } of variants)
    checkFields(options.fields ?? [...templates.keys()], fieldsOf(step, variant), step.name);
  const labels = [...templates.values()].flatMap((template) => columnsIn(template, loopVar));
  const hidden = [...new Set([...labels, ...(options.hide ?? [])])];
  if (hidden.length > 0 && inputFiles)
    throw refusal(
      'the files of inputFiles have no columns to hold labels. Use score, which is given each path.',
    );
  if (options.score && !options.hide && !inputFiles) checkScore(options.score, step, variants, loopVar);

  const { llm, store, budget } = plan.options;
  const limits = Object.entries(options.budget ?? {}).filter(([, limit]) => limit !== undefined);
  return {
    path,
    names: named.map(([name]) => name),
    variants,
    sample: options.sample ?? DEFAULT_SAMPLE,
    loopVar,
    templates,
    hidden,
    files: new Files({ ...team.parts.variables, ...(isRecord(options.input) && options.input) }),
    llm: step.teamOptions.llm ?? llm,
    store,
    budget: options.budget ? { ...budget, ...Object.fromEntries(limits) } : budget,
    verbose: options.verbose ?? team.verbose,
  };
}

/** Only the user knows whether a column that `score` reads is a label, so it may not be shown unless they say. */
function checkScore(score: unknown, step: Step, variants: Setup['variants'], loopVar: string): void {
  const read = /\bitem(?:\??\.|\[['"]|\s*:\s*\{\s*)(?!length\b)(\w+)\b(?!\s*\()/.exec(String(score))?.[1];
  const descriptions = variants.flatMap(({ variant }) => {
    const steps = (variant.team as Team | undefined)?.parts.plan.steps ?? step.team?.steps;
    if (variant.handler || (step.handler && !variant.agent && !steps)) return [];
    if (variant.agent || !steps) return variant.description ?? step.task.description;
    return steps.filter(({ handler, team }) => !handler && !team).map(({ task }) => task.description);
  });
  const showsRow = (text: string): boolean =>
    !text.includes('{{') || columnsIn(text, loopVar).includes(loopVar);
  if (read && descriptions.some(showsRow))
    throw refusal(
      `score reads "${read}", and the model is shown the whole row. List any labels in hide, or set hide: [].`,
    );
}

/** One template stands for an answer's only field, or else for all of it. */
function templatesOf(
  { expected }: EvaluateOptions,
  step: Step,
  first: Variant,
  loopVar: string,
): Map<string, string> {
  const fields = fieldsOf(step, first);
  if (typeof expected === 'string' && fields && fields.length > 1)
    throw refusal(
      `the answers of "${step.name}" have several fields. Name one, as in expected: { ${fields[0]}: '${expected}' }.`,
    );
  const templates = typeof expected === 'string' ? { [fields?.[0] ?? WHOLE]: expected } : (expected ?? {});
  for (const template of Object.values(templates)) {
    const columns = columnsIn(template, loopVar);
    if (columns.length === 0 || columns.includes(loopVar))
      throw refusal(`expected must name a column, as in '{{label}}', not ${show(template)}.`);
  }
  return new Map(Object.entries(templates));
}
