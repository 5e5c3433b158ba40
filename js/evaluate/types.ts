import type { AgentOptions } from '../agent/agent';
import type { Usage } from '../generated/wire';
import type { Model } from '../model/llm';
import type { LlmConfig, ModelTuning } from '../model/llm-config';
import type { TaskOutput } from '../report/report';
import type { PraisonError } from '../shared/errors';
import type { Budget } from '../team/budget';
import type { TaskOptions, TaskReference } from '../team/task';
import type { TeamInput } from '../team/team';
import type { TeamRunOptions } from '../team/team-run-options';

/** Options in place of those of the task's agent. */
export type ModelChoice = LlmConfig & Pick<AgentOptions, 'llm' | 'prices'>;

/** What differs from the task as the team has it. `{}` is the task itself. */
export interface Variant
  extends
    Omit<ModelChoice, keyof ModelTuning>,
    ModelTuning,
    Pick<AgentOptions, 'instructions' | 'role' | 'goal' | 'backstory'>,
    Pick<
      TaskOptions,
      | 'description'
      | 'expectedOutput'
      | 'outputSchema'
      | 'agent'
      | 'handler'
      | 'team'
      | 'tools'
      | 'guardrails'
      | 'knowledge'
      | 'web'
      | 'reflection'
      | 'planning'
      | 'images'
      | 'attachments'
      | 'fallback'
      | 'maxRetries'
    > {}

export interface Judge extends ModelChoice {
  /** What a good answer does. */
  criteria: string;
}

/** What `score` is given for each row that has an answer. `Item` is your word for it, and is not checked. */
export interface ScoredRow<Item = unknown> {
  /** The whole row, with the fields that were hidden from the tasks. */
  item: Item;
  index: number;
  /** The variant's entry for it, with `raw` and `parsed`. */
  output: TaskOutput;
}

/** Set one of `expected`, `score`, `reference` and `judge`. */
export interface EvaluateOptions<Name extends string = string, Item = unknown> extends Pick<
  TeamRunOptions,
  'runId' | 'signal' | 'approvals' | 'batch' | 'context'
> {
  /** A loop, or a step of a loop's team, which goes by a name such as `tickets.sort`. */
  task: TaskReference;
  /** How many rows. Default: 100. */
  sample?: number;
  /** The right answer, or each of its fields, with `{{slots}}` for the row's columns. No task sees those columns. */
  expected?: string | Readonly<Record<string, string>>;
  /** Says whether an answer is right. */
  score?: (row: ScoredRow<Item>) => boolean | PromiseLike<boolean>;
  /** A model, or a variant, whose answers count as right. */
  reference?: Model | Variant;
  /** With `reference`: the fields that must agree. Default: all. */
  fields?: readonly string[];
  /** A model that passes or fails each answer. */
  judge?: Judge;
  /** More columns that no task may see, such as a label that `score` reads. */
  hide?: readonly string[];
  /** The others are compared with the first. Default: `{ current: {} }`. */
  variants?: Readonly<Record<Name, Variant>>;
  input?: TeamInput;
  /** For the whole evaluation. What it leaves out is as in the team's. */
  budget?: Budget;
  /** Show progress, and print the table. Default: the team's. */
  verbose?: boolean;
}

/** A row that a variant got wrong. */
export interface Miss<Item = unknown> {
  /** Its place in the input, from 0. */
  index: number;
  item: Item;
  /** The answer's text, or `''` if the row failed. */
  answer: string;
  /** With `expected` or `reference`: by field, what it should have been. A text answer is the field `output`. */
  expected?: Record<string, string>;
  /** The judge's. */
  reason?: string;
  error?: PraisonError;
}

/** An exact paired test (McNemar's) against the first variant. */
export interface Comparison {
  against: string;
  /** The rows that only this variant got right. */
  wins: number;
  /** The rows that only the other got right. */
  losses: number;
  /** The chance of so uneven a split, if the two were equally good. */
  p: number;
  /** `p` is below 0.05 divided by the number of comparisons. */
  significant: boolean;
}

export interface VariantResult<Item = unknown> {
  /** `correct` out of `rows`, from 0 to 1. */
  accuracy: number;
  /** The exact 95% interval (Clopper-Pearson) for the accuracy on the whole input. */
  interval: [low: number, high: number];
  correct: number;
  /** The rows that were scored, which are the same for every variant. */
  rows: number;
  /** Those of them that have no answer. They count as wrong. */
  failed: number;
  /** What its answers cost, stored ones too. `null` if a price is not known. */
  usd: number | null;
  /** The same for the whole input. Earlier tasks are not in it. */
  projectedUsd: number | null;
  /** With `expected` or `reference`: counts by field, then by the right value, then by the answer. */
  confusion: Record<string, Record<string, Record<string, number>>>;
  misses: Miss<Item>[];
  /** For all but the first. */
  comparison?: Comparison;
}

export interface Evaluation<Name extends string = string, Item = unknown> {
  task: string;
  variants: Record<Name, VariantResult<Item>>;
  /** How many rows the input has. */
  available: number;
  /** How many of them were drawn. */
  sampled: number;
  /** The indexes of the rows that are left out for having no label, or no answer from the reference. */
  unlabelled: number[];
  /** The indexes of the rows that are left out because their route does not lead to the step. */
  notReached: number[];
  /** By field, the labels that no variant ever answered, with their counts. They may be misspelt. */
  unmatchedLabels: Record<string, Record<string, number>>;
  /** Of this call, with earlier tasks and the reference or the judge. */
  usage: Usage;
  usd: number | null;
  /** One self-contained web page. It holds the rows that were missed. */
  toHTML(): string;
}

export type EvaluationData = Omit<Evaluation, 'toHTML'>;

/** On one answer. */
export interface Verdict {
  isRight: boolean;
  cells?: { field: string; expected: string; answer: string }[];
  reason?: string;
}
