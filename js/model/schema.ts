import type { Callbacks } from '../native/callbacks';
import type { CheckedJson, SchemaSpec } from '../generated/wire';
import { convert, describeWithJsTypes, type Misread } from './js-types';
import { isObject, isThenable, parseExactly, toJson } from '../shared/json';
import { check, type Check } from '../shared/options';
import { notice } from '../shared/terminal';

/** A JSON Schema. Its `$ref`s may point only within itself. */
export type JsonSchema = Readonly<Record<string, unknown>>;

/** A validator that follows Standard Schema, as Zod, Valibot and ArkType do. */
export interface StandardSchema<Output = unknown> {
  readonly '~standard': {
    readonly vendor?: string;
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
  /** Not in the standard, but Zod names the type here. */
  readonly expected?: unknown;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}

/** What an answer must fit. */
export type Schema = JsonSchema | StandardSchema;

/** The type of the values that a JSON Schema, written in place, allows. An object that may also be something else is `Mixed`. */
export type FromJsonSchema<S, Mixed = never> = S extends { enum: readonly (infer Choice)[] }
  ? Choice
  : S extends { type: 'string' }
    ? string
    : S extends { type: 'number' | 'integer' }
      ? number
      : S extends { type: 'boolean' }
        ? boolean
        : S extends { type: 'array' }
          ? (S extends { items: infer Item } ? FromJsonSchema<Item, Mixed> : unknown)[]
          : S extends { properties: infer Fields }
            ? | FromFields<Fields, S extends { required: readonly (infer Key)[] } ? Key : never, Mixed>
              | (S extends { type: 'object' } ? never : Mixed)
            : unknown;

type FromFields<Fields, Required, Mixed> = {
  -readonly [Key in keyof Fields as Key extends Required ? Key : never]: FromJsonSchema<Fields[Key], Mixed>;
} & {
  -readonly [Key in keyof Fields as Key extends Required ? never : Key]?: FromJsonSchema<Fields[Key], Mixed>;
};

/** The type of an answer that fits a schema. */
export type SchemaOutput<S> = S extends StandardSchema<infer Output> ? Output : FromJsonSchema<S, unknown>;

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

/** A schema that keeps what its validator made of each answer, for a caller that is given only the text. */
export class KeepingSchema implements StandardSchema {
  readonly '~standard': StandardSchema['~standard'];
  readonly valuesByJson: Map<string, unknown> = new Map();

  constructor(schema: StandardSchema) {
    this['~standard'] = schema['~standard'];
  }
}

export function schemaSpec(schema: Schema, callbacks: Callbacks, name?: string): SchemaSpec {
  if (!isStandard(schema)) return { name, json: schema };
  const check = callbacks.add((input: CheckedJson, { keep }) =>
    whenReady(validate(schema, input), ({ value, faults }) => {
      if (faults.length > 0) return faults;
      keep(value);
      if (schema instanceof KeepingSchema)
        schema.valuesByJson.set(typeof input === 'string' ? input : input.json, value);
      return [];
    }),
  );
  const { json, declared } = descriptionsOf(schema);
  if (!json) {
    notice(
      'schema',
      'A schema cannot describe itself as JSON Schema, so the model is not sent it. Describe the shape in the prompt.',
    );
  }
  return { name, json, declared, validate: check };
}

export type { CheckedJson };

export function readJson(input: CheckedJson, misread: Misread[] = []): unknown {
  return typeof input === 'string'
    ? parseExactly(input)
    : convert(parseExactly(input.json), input.conversions, misread);
}

interface Validated {
  value?: unknown;
  faults: string[];
}

/** Most validators answer at once, and a promise for each answer would cost more than the check. */
function whenReady<T, R>(value: T | Promise<T>, then: (value: T) => R): R | Promise<R> {
  return isThenable(value) ? Promise.resolve(value).then(then) : then(value);
}

export function validate(schema: StandardSchema, input: CheckedJson): Validated | Promise<Validated> {
  const misread: Misread[] = [];
  const value = readJson(input, misread);
  const checked = misread.length > 0 ? { issues: misread } : schema['~standard'].validate(value);
  return whenReady<StandardResult<unknown>, Validated>(checked, (result) => {
    if (!result.issues) return { value: result.value, faults: [] };
    const faults = result.issues.map((issue) => describeIssue(issue, value));
    return { faults: faults.length > 0 ? faults : ['it is invalid'] };
  });
}

/**
 * The schema's own description of itself, by which stored runs and recordings know it. Some schemas have none.
 * They are still enforced, by their own validator.
 */
export function describeAsJson(schema: StandardSchema, override?: unknown): unknown {
  try {
    return schema['~standard'].jsonSchema?.input({
      target: 'draft-2020-12',
      libraryOptions: { unrepresentable: 'any', ...(override !== undefined && { override }) },
    });
  } catch {
    return undefined;
  }
}

interface Descriptions {
  /** What a model is asked for. */
  json: unknown;
  declared: unknown;
}

/** A server makes an agent for each request, with the same few schemas. Only Zod's cannot change in place. */
const described = new WeakMap<StandardSchema['~standard'], Descriptions>();

export function descriptionsOf(schema: StandardSchema): Descriptions {
  let known = described.get(schema['~standard']);
  if (!known) {
    const declared = describeAsJson(schema);
    const describe = (part: unknown, override: unknown): unknown =>
      describeAsJson(part as StandardSchema, override);
    const isZod = schema['~standard'].vendor === 'zod';
    const json = declared && isZod ? describeWithJsTypes(schema, describe) : undefined;
    known = { json: json ?? declared, declared };
    if (isZod) described.set(schema['~standard'], known);
  }
  return known;
}

/** What the model was asked for in place of each of JavaScript's own types. */
const JSON_FORMS = new Map<unknown, string>([
  ['date', 'a date such as 2030-01-31, or a time such as 2030-01-31T09:00:00Z'],
  ['bigint', 'a whole number, written as a string of digits'],
  ['set', 'an array'],
  ['map', 'an object'],
]);

function describeIssue({ message, path = [], expected }: StandardIssue, input: unknown): string {
  const keys = path.map((step) => (typeof step === 'object' ? step.key : step));
  const value = keys.reduce(
    (owner, key) => (owner as Record<PropertyKey, unknown> | undefined)?.[key],
    input,
  );
  // The validator speaks of JavaScript's types, and the model wrote JSON.
  let fault = message.replace('received bigint', 'received number');
  const form = JSON_FORMS.get(expected);
  if (form) fault = value === undefined ? `it must be given, as ${form}` : `${toJson(value)} is not ${form}`;
  if (typeof value === 'bigint' && expected === 'number')
    fault = `${value} has more digits than a JavaScript number holds. An id needs a string or a bigint in the schema`;
  return keys.length > 0 ? `/${keys.map(String).join('/')}: ${fault}` : fault;
}
