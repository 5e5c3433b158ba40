import type { Callbacks } from './callbacks';
import type { SchemaSpec } from './generated/wire';
import { isObject } from './json';
import { check, type Check } from './options';
import { notice } from './terminal';

/** A JSON Schema. Its `$ref`s may point only within itself. */
export type JsonSchema = Readonly<Record<string, unknown>>;

/** A validator that follows Standard Schema, as Zod, Valibot and ArkType do. */
export interface StandardSchema<Output = unknown> {
  readonly '~standard': {
    readonly validate: (value: unknown) => StandardResult<Output> | Promise<StandardResult<Output>>;
    readonly jsonSchema?: {
      readonly input: (options: {
        target: 'draft-2020-12';
        libraryOptions?: Record<string, unknown>;
      }) => unknown;
    };
  };
}

type StandardResult<Output> =
  | { readonly value: Output; readonly issues?: undefined }
  | { readonly issues: readonly StandardIssue[] };

interface StandardIssue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}

/** What an answer must fit. */
export type Schema = JsonSchema | StandardSchema;

export function isStandard(schema: unknown): schema is StandardSchema {
  return typeof (schema as StandardSchema | undefined)?.['~standard']?.validate === 'function';
}

/** An instance of some other library's class would pass as a JSON Schema that allows anything. */
export function isPlain(value: unknown): boolean {
  return isObject(value) && Object.getPrototypeOf(Object.getPrototypeOf(value) ?? value) === null;
}

export const schemaCheck: Check = check(
  'a JSON Schema or a Standard Schema',
  (v) => isStandard(v) || isPlain(v),
);

export function schemaSpec(schema: Schema, callbacks: Callbacks, name?: string): SchemaSpec {
  if (!isStandard(schema)) return { name, json: schema };
  const check = callbacks.add(async (json: string, { keep }) => {
    const { value, faults } = await validate(schema, JSON.parse(json));
    if (faults.length === 0) keep(value);
    return faults;
  });
  const json = describeAsJson(schema);
  if (!json) {
    notice(
      'schema',
      'A schema cannot describe itself as JSON Schema, so the model is not sent it. Describe the shape in the prompt.',
    );
  }
  return { name, json, validate: check };
}

export async function validate(
  schema: StandardSchema,
  input: unknown,
): Promise<{ value?: unknown; faults: string[] }> {
  const result = await schema['~standard'].validate(input);
  if (!result.issues) return { value: result.value, faults: [] };
  return { faults: result.issues.length > 0 ? result.issues.map(describeIssue) : ['it is invalid'] };
}

/** Some schemas have no JSON form. They are still enforced, by their own validator. */
export function describeAsJson(schema: StandardSchema): unknown {
  try {
    return schema['~standard'].jsonSchema?.input({
      target: 'draft-2020-12',
      libraryOptions: { unrepresentable: 'any' },
    });
  } catch {
    return undefined;
  }
}

function describeIssue({ message, path = [] }: StandardIssue): string {
  const place = path.map((step) => `/${String(typeof step === 'object' ? step.key : step)}`).join('');
  return place ? `${place}: ${message}` : message;
}
