// Turns every form of tool into the one that the engine takes.
import type { Callbacks } from '../callbacks';
import { optionError } from '../errors';
import type { ToolSpec } from '../generated/wire';
import { isObject, isRecord, toText } from '../json';
import { callable, check, listOf, name, type Checks } from '../options';
import { describeAsJson, isStandard, validate, type JsonSchema } from '../schema';
import { signatureOf, type Parameter, type Signature } from './signature';
import type { Tool, ToolContext, ToolDefinition, ToolFunction, ToolLike } from './tool';

export interface ToolsOptions {
  /** Plain functions, `tool()`s, or OpenAI-style definitions. A task's are added to its agent's. */
  tools?: readonly ToolLike[];
  /** Functions by name: those of the definitions in `tools`, and further tools. */
  toolFunctions?: Readonly<Record<string, ToolFunction>>;
}

type Runnable = Tool<Record<string, unknown>>;

function isDefinition(value: unknown): value is ToolDefinition {
  return isObject(value) && isObject(value.function) && name.test(value.function.name);
}

const toolLike = check('a tool', (value) => {
  return (
    callable.test(value) ||
    isDefinition(value) ||
    (isObject(value) && name.test(value.name) && callable.test(value.execute))
  );
});

export const toolsChecks: Checks<ToolsOptions> = {
  tools: listOf('functions, tool()s or OpenAI-style definitions', toolLike),
  toolFunctions: check(
    'an object of functions',
    (value) => isRecord(value) && Object.values(value).every(callable.test),
  ),
};

export function toolSpecs(
  owner: string,
  { tools, toolFunctions }: ToolsOptions,
  callbacks: Callbacks,
  contextOf: (signal: AbortSignal) => ToolContext,
): ToolSpec[] {
  if (!tools && !toolFunctions) return [];
  const functions = new Map(Object.entries(toolFunctions ?? {}));
  const runnable = [...new Set(tools)].map((given): Runnable => {
    if (typeof given === 'function') {
      if (functions.get(given.name) === given) functions.delete(given.name);
      return fromFunction(owner, { name: given.name }, given);
    }
    if (!isDefinition(given)) return given as Runnable;
    const run = functions.get(given.function.name);
    if (!run)
      throw optionError(
        `${owner}: tools defines "${given.function.name}", but toolFunctions has no such function.`,
      );
    functions.delete(given.function.name);
    return fromFunction(owner, given.function, run);
  });
  for (const [key, run] of functions) runnable.push(fromFunction(owner, { name: key }, run));
  return runnable.map((tool) => toolSpec(owner, tool, callbacks, contextOf));
}

function toolSpec(
  owner: string,
  tool: Runnable,
  callbacks: Callbacks,
  contextOf: (signal: AbortSignal) => ToolContext,
): ToolSpec {
  const standard = isStandard(tool.parameters) ? tool.parameters : undefined;
  const parameters = standard ? describeAsJson(standard) : (tool.parameters ?? inferredSchema(tool));
  if (!parameters) {
    throw optionError(
      `${owner}: the parameters of tool "${tool.name}" cannot describe themselves. Give a JSON Schema.`,
    );
  }
  const run = callbacks.add(async (json: string, { signal }) => {
    let input = JSON.parse(json);
    if (standard) {
      const { value, faults } = await validate(standard, input);
      if (faults.length > 0)
        throw new TypeError(`the arguments do not fit the parameters: ${faults.join('; ')}`);
      input = value;
    }
    const result = await tool.execute(input, contextOf(signal));
    // Providers refuse an empty result.
    return toText(result) || (result === null ? 'null' : '(no output)');
  });
  return {
    name: tool.name,
    description: tool.description ?? '',
    parameters,
    validates: Boolean(standard),
    run,
  };
}

function inferredSchema(tool: Runnable): JsonSchema {
  const signature = signatureOf(tool.execute);
  return signature?.destructured ? schemaOf(signature) : { type: 'object', properties: {} };
}

/** The model's named arguments go to the parameters of the same names. */
function fromFunction(owner: string, definition: ToolDefinition['function'], run: ToolFunction): Runnable {
  const signature = signatureOf(run);
  if (!definition.name || (!signature && !definition.parameters)) {
    const what = definition.name
      ? `the parameters of "${definition.name}" cannot be read`
      : 'a function has no name';
    throw optionError(`${owner}: in tools, ${what}. Use tool({ name, parameters, execute }).`);
  }
  const parameters = definition.parameters ?? schemaOf(signature!);
  const described = Object.keys(parameters.properties ?? {});
  const names = signature && !signature.destructured ? signature.parameters.map((one) => one.name) : [];
  const byName = names.some((one) => described.includes(one));
  // Parameters under other names than the definition's take its order; a lone one takes the whole object.
  const order = byName ? names : names.length > 1 ? described : undefined;
  const call = run as (...parameters: unknown[]) => unknown;
  return {
    ...definition,
    parameters,
    execute: (input, context) =>
      order ? call(...order.map((key) => input[key] ?? undefined)) : call(input, context),
  };
}

function schemaOf({ parameters, open }: Signature): JsonSchema {
  return {
    type: 'object',
    properties: Object.fromEntries(parameters.map((one) => [one.name, propertyOf(one)])),
    required: parameters.filter(({ fallback }) => fallback === undefined).map((one) => one.name),
    ...(open && { additionalProperties: true }),
  };
}

/** Types are gone at run time. A default value shows one; otherwise the model chooses, since `a + b` on text would be silently wrong. */
function propertyOf({ fallback = '' }: Parameter): JsonSchema {
  if (/^-?[\d.]+(e\d+)?$/.test(fallback)) return { type: 'number' };
  if (/^(true|false|![01])$/.test(fallback)) return { type: 'boolean' };
  return /^["'`]/.test(fallback) ? { type: 'string' } : {};
}
