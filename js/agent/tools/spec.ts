// Turns every form of tool into the one that the engine takes.
import type { Callbacks, CallContext } from '../../native/callbacks';
import { optionError } from '../../shared/errors';
import type { ToolSpec } from '../../generated/wire';
import { isObject, isRecord, toText } from '../../shared/json';
import { callable, check, listOf, name, type Checks } from '../../shared/options';
import {
  descriptionsOf,
  isStandard,
  readJson,
  validate,
  type CheckedJson,
  type JsonSchema,
} from '../../model/schema';
import { dropNullDefaults, fromFunction, inferredSchema, type Runnable } from './function';
import { searchTool, webCheck, type WebOption } from './web';
import { signatureOf } from './signature';
import {
  AS_TOOL,
  DegradedAnswer,
  makesOwnTool,
  type Tool,
  type ToolContext,
  type ToolDefinition,
  type ToolFunction,
  type ToolLike,
} from './tool';

export interface ToolsOptions {
  /** Plain functions, `tool()`s, OpenAI-style definitions, agents or teams. A task's are added to its agent's. */
  tools?: readonly ToolLike[];
  /** Functions by name: those of the definitions in `tools`, and further tools. */
  toolFunctions?: Readonly<Record<string, ToolFunction>>;
  /** Let the model search the web, with its provider's search or your own. A task's replaces its agent's. */
  web?: WebOption;
}

export type ContextOf = (call: CallContext, tool: string, input: unknown) => ToolContext;

function isDefinition(value: unknown): value is ToolDefinition {
  return isObject(value) && isObject(value.function) && name.test(value.function.name);
}

const toolLike = check('a tool', (value) => {
  return (
    callable.test(value) ||
    isDefinition(value) ||
    makesOwnTool(value) ||
    (isObject(value) && name.test(value.name) && callable.test(value.execute))
  );
});

export const toolsChecks: Checks<ToolsOptions> = {
  web: webCheck,
  tools: listOf('functions, tool()s, OpenAI-style definitions, agents or teams', toolLike),
  toolFunctions: check(
    'an object of functions',
    (value) => isRecord(value) && Object.values(value).every(callable.test),
  ),
};

export function toolSpecs(
  owner: string,
  { tools, toolFunctions, web }: ToolsOptions,
  callbacks: Callbacks,
  contextOf: ContextOf,
): ToolSpec[] {
  const search = searchTool(web);
  if (!tools && !toolFunctions && !search) return [];
  const functions = new Map(Object.entries(toolFunctions ?? {}));
  let teams = 0;
  const nextTeamName = (): string => (++teams === 1 ? 'team' : `team_${teams}`);
  const runnable = [...new Set(tools)].map((given): Runnable => {
    if (makesOwnTool(given)) return given[AS_TOOL](owner, nextTeamName) as Runnable;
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
    return fromFunction(owner, given.function, run, toolFunctions);
  });
  for (const [key, run] of functions) runnable.push(fromFunction(owner, { name: key }, run, toolFunctions));
  const specs = runnable.map((tool) => toolSpec(owner, tool, callbacks, contextOf));
  return search ? [...specs, { ...toolSpec(owner, search, callbacks, contextOf), isSearch: true }] : specs;
}

function parametersOf(owner: string, tool: Runnable): Pick<ToolSpec, 'parameters' | 'declared'> {
  const { json: parameters, declared } = isStandard(tool.parameters)
    ? descriptionsOf(tool.parameters)
    : { json: tool.parameters ?? inferredSchema(owner, tool), declared: undefined };
  if (parameters) return { parameters, declared };
  throw optionError(
    `${owner}: the parameters of tool "${tool.name}" cannot describe themselves. Give a JSON Schema.`,
  );
}

/** A tool in OpenAI's form. */
export function definitionOf(owner: string, tool: Tool): ToolDefinition {
  const parameters = parametersOf(owner, tool as Runnable).parameters as JsonSchema;
  return { type: 'function', function: { name: tool.name, description: tool.description ?? '', parameters } };
}

function toolSpec(owner: string, tool: Runnable, callbacks: Callbacks, contextOf: ContextOf): ToolSpec {
  const standard = isStandard(tool.parameters) ? tool.parameters : undefined;
  const { parameters, declared } = parametersOf(owner, tool);
  const inferredFrom = tool.parameters ? undefined : signatureOf(tool.execute);
  const run = callbacks.add(async (json: CheckedJson, call) => {
    const { value, faults } = standard
      ? await validate(standard, json)
      : { value: readJson(json), faults: [] };
    if (faults.length > 0) return { unfit: faults };
    const input = value as Record<string, unknown>;
    dropNullDefaults(input, inferredFrom);
    const result = await tool.execute(input, contextOf(call, tool.name, input));
    return result instanceof DegradedAnswer
      ? { text: resultText(result.text), faults: result.faults }
      : resultText(result);
  });
  return {
    name: tool.name,
    description: tool.description ?? '',
    parameters,
    declared,
    approval: Boolean(tool.needsApproval),
    run,
  };
}

/** Providers refuse an empty result. */
function resultText(result: unknown): string {
  return toText(result) || (result === null ? 'null' : '(no output)');
}
