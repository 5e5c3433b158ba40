import { callable, checkOptions, flag, name, text, type Checks } from '../../shared/options';
import { optionError } from '../../shared/errors';
import { isObject } from '../../shared/json';
import {
  schemaCheck,
  type FromJsonSchema,
  type JsonSchema,
  type Schema,
  type StandardSchema,
} from '../../model/schema';

/** What a tool is told of the call that it serves. */
export interface ToolContext {
  agentName: string;
  /** That of the call, or else the agent's own. */
  sessionId: string;
  /** The `context` that the call was given, if any. */
  context?: unknown;
  runId: string;
  /** Fires when the call is cancelled. */
  signal: AbortSignal;
}

/** With no schema the arguments are typed as text, but only their presence is checked. */
export type ToolArguments<Parameters> = [Parameters] extends [StandardSchema<infer Output>]
  ? Output
  : [Parameters] extends [{ properties: unknown }]
    ? FromJsonSchema<Parameters>
    : [Parameters] extends [undefined]
      ? Record<string, string>
      : Record<string, unknown>;

export interface ToolOptions<Parameters extends Schema | undefined = Schema | undefined> {
  name: string;
  /** Tells the model when to use it. */
  description?: string;
  /** Arguments that do not fit go back to the model, and `execute` is not called. */
  parameters?: Parameters;
  /** For `ToolRegistry.getByCategory()`. */
  category?: string;
  /** Pause the run until a person approves each call. Needs a team's run with a `runId`. */
  needsApproval?: boolean;
  /** Anything but a string goes to the model as JSON, and what it throws goes as an error. */
  execute(input: ToolArguments<Parameters>, context: ToolContext): unknown;
}

/** A function that a model may call. */
export interface Tool<Input = never> extends Omit<ToolOptions, 'execute'> {
  execute(input: Input, context?: ToolContext): unknown;
}

/** A definition in OpenAI's form. Its function is the one of that name in `toolFunctions`. */
export interface ToolDefinition {
  type: string;
  function: { name: string; description?: string; parameters?: JsonSchema };
}

export type ToolFunction = (...parameters: never[]) => unknown;

/**
 * @internal The method by which one of this package's objects answers to being listed in `tools`. Its own
 * `execute()` takes options, which a model must never write. Two copies of the package share the symbol.
 */
export const AS_TOOL: unique symbol = Symbol.for('praisonai.asTool');

/** An `Agent` or a `Team`. It becomes a tool that takes `{ prompt }`. */
export interface AgentOrTeam {
  readonly verbose: boolean;
  readonly pretty: boolean;
  start(prompt: string): Promise<string | string[]>;
  /** @internal */
  [AS_TOOL](owner: string, nextName: () => string): Tool;
}

export type ToolLike = Tool | ToolFunction | ToolDefinition | AgentOrTeam;

/** @internal */
export function makesOwnTool(value: unknown): value is AgentOrTeam {
  return isObject(value) && AS_TOOL in value;
}

/** A tool whose function is written `run`. */
export type WithRun<Options extends Pick<Tool, 'execute'>> = Omit<Options, 'execute'> & {
  run: Options['execute'];
};

export const toolChecks: Checks<ToolOptions> = {
  name,
  description: text,
  parameters: schemaCheck,
  category: name,
  needsApproval: flag,
  execute: callable,
};

/** Defines a tool whose arguments are typed and checked by its `parameters`. */
export function tool<const Parameters extends Schema | undefined = undefined>(
  options: ToolOptions<Parameters>,
): Tool<ToolArguments<Parameters>>;
export function tool<const Parameters extends Schema | undefined = undefined>(
  options: WithRun<ToolOptions<Parameters>>,
): Tool<ToolArguments<Parameters>> & WithRun<Tool<ToolArguments<Parameters>>>;
export function tool(options: Partial<ToolOptions & WithRun<ToolOptions>>): unknown {
  checkOptions('Tool', options?.name, options, { ...toolChecks, run: callable });
  const { name, execute, run } = options;
  if (!name || !(execute ?? run)) throw optionError('A tool needs a name and an execute function.');
  if (execute && run && execute !== run) throw optionError(`Tool "${name}": give execute or run, not both.`);
  return execute ? options : { ...options, execute: run };
}

/** What an agent or a team in `tools` answered without a tool of its own that failed. */
export class DegradedAnswer {
  readonly text: string;
  readonly faults: string[];

  constructor(text: string, faults: string[]) {
    this.text = text;
    this.faults = faults;
  }
}
