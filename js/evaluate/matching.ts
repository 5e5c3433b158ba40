// Compares answers, field by field, with labels or with a reference's answers.
import { schemaSpec } from '../model/schema';
import { Callbacks } from '../native/callbacks';
import { hasResult, type TaskOutput } from '../report/report';
import { isRecord } from '../shared/json';
import type { Step } from '../team/step';
import { outputSchemaOf } from '../team/task-options';
import { valueAt } from '../team/variables';
import { keyOf, keyOfLabel, shown } from './labels';
import { refusal } from './options';
import type { Variant, Verdict } from './types';

/** The field that stands for a whole answer. */
export const WHOLE = 'output';
const [FAILED, MISSING] = ['(failed)', '(missing)'];

/** By field: a label's text, or a reference's value. */
export type Truth = Map<string, { label: string } | { value: unknown }>;

/** The names at the top of a variant's answers, if they are known before it runs. */
export function fieldsOf(step: Step, variant: Variant): string[] | undefined {
  const team = variant.team ?? (variant.agent || variant.handler ? undefined : step.task.options.team);
  if (team) return team.tasks.map(({ name }) => name);
  const schema = schemaOf(step, variant);
  if (!schema) return (variant.handler ?? step.handler) ? undefined : [];
  return isRecord(schema.properties) ? Object.keys(schema.properties) : undefined;
}

function schemaOf(step: Step, variant: Variant): Record<string, unknown> | undefined {
  const agent = variant.agent ?? step.agent;
  const schema = variant.outputSchema ?? outputSchemaOf(step.task.options) ?? agent?.options.outputSchema;
  return schema && ((schemaSpec(schema, new Callbacks()).json ?? {}) as Record<string, unknown>);
}

/** The choices of a schema that loose matching would take for one another, such as `Mb` and `MB`. */
export function lookalikes(step: Step, variant: Variant): string[] {
  const within = (node: unknown): string[] => {
    if (typeof node !== 'object' || !node) return [];
    const choices: unknown[] = 'enum' in node && Array.isArray(node.enum) ? node.enum : [];
    const byKey = new Map<string, string[]>();
    for (const choice of choices.filter((own) => typeof own === 'string'))
      byKey.set(keyOf(choice), [...(byKey.get(keyOf(choice)) ?? []), choice]);
    return [
      ...[...byKey.values()].filter(({ length }) => length > 1),
      ...Object.values(node).map(within),
    ].flat();
  };
  return within(schemaOf(step, variant));
}

export function checkFields(wanted: readonly string[], known: string[] | undefined, task: string): void {
  const absent = wanted.find(
    (field) => known && !known.some((own) => field === own || field.startsWith(`${own}.`)),
  );
  if (!absent || (absent === WHOLE && known!.length === 0)) return;
  const has =
    known!.length > 0
      ? `Name one of ${known!.join(', ')}`
      : "It has no schema, so write expected: '{{label}}'";
  throw refusal(`the answers of "${task}" have no field "${absent}". ${has}.`);
}

function valueOf({ parsed, raw }: TaskOutput): unknown {
  if (parsed !== undefined) return parsed;
  // A handler's object comes as JSON.
  try {
    return raw.startsWith('{') ? JSON.parse(raw) : raw;
  } catch {
    return raw;
  }
}

function fieldOf(output: TaskOutput, field: string): unknown {
  const value = valueOf(output);
  const own = isRecord(value) ? valueAt(value, field) : undefined;
  return own === undefined && field === WHOLE ? value : own;
}

export function truthOfReference(
  output: TaskOutput | undefined,
  fields: readonly string[] | undefined,
): Truth {
  if (!output || !hasResult(output)) return new Map();
  const value = valueOf(output);
  const compared = fields ?? (isRecord(value) ? Object.keys(value) : [WHOLE]);
  return new Map(compared.map((field) => [field, { value: fieldOf(output, field) }]));
}

export class Matcher {
  /** By field: an answer, whose type says how to read the labels. */
  readonly #examples = new Map<string, unknown>();
  /** By field and key: how a value was first spelt, by an answer if there is one. */
  readonly #spellings = new Map<string, Map<string, string>>();
  readonly #answered = new Map<string, Set<string>>();
  readonly #exact: Set<unknown>;

  /** The texts in `exact` match only themselves. */
  constructor(truths: Truth[], outputs: TaskOutput[], exact: string[]) {
    this.#exact = new Set(exact);
    for (const field of new Set(truths.flatMap((truth) => [...truth.keys()]))) {
      const values = outputs.filter(hasResult).map((output) => fieldOf(output, field));
      this.#examples.set(
        field,
        values.find((value) => value !== undefined && value !== null),
      );
      this.#spellings.set(field, new Map());
      const given = values.filter((value) => value !== undefined);
      this.#answered.set(field, new Set(given.map((value) => this.#spell(field, keyOf(value), value))));
    }
  }

  #spell(field: string, key: string, value: unknown): string {
    if (this.#exact.has(value)) return value as string;
    const known = this.#spellings.get(field)!;
    if (!known.has(key)) known.set(key, shown(value));
    return known.get(key)!;
  }

  #spellValue(field: string, value: unknown): string {
    return value === undefined ? MISSING : this.#spell(field, keyOf(value), value);
  }

  #expected(truth: Truth): [field: string, value: string][] {
    return Array.from(truth, ([field, own]) => [
      field,
      'label' in own
        ? this.#spell(field, keyOfLabel(own.label, this.#examples.get(field)), own.label)
        : this.#spellValue(field, own.value),
    ]);
  }

  verdict(truth: Truth, output: TaskOutput): Verdict {
    const cells = this.#expected(truth).map(([field, expected]) => {
      return {
        field,
        expected,
        answer: hasResult(output) ? this.#spellValue(field, fieldOf(output, field)) : FAILED,
      };
    });
    return {
      isRight: hasResult(output) && cells.every(({ expected, answer }) => expected === answer),
      cells,
    };
  }

  /** Each field and label that no variant ever answered, once for each row. */
  unmatched(truths: Truth[]): string[][] {
    return truths
      .flatMap((truth) => this.#expected(truth))
      .filter(([field, label]) => !this.#answered.get(field)!.has(label));
  }
}
