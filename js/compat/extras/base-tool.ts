import { Agent } from '../../agent/agent';
import { definitionOf } from '../../agent/tools/spec';
import { toolChecks, type Tool, type ToolContext, type ToolDefinition } from '../../agent/tools/tool';
import type { Schema } from '../../model/schema';
import { describe, PraisonError } from '../../shared/errors';
import { isObject } from '../../shared/json';
import { callable, checkOptions, name, show } from '../../shared/options';

export type ToolResult<Output = unknown> =
  | { success: true; output: Output; error?: undefined }
  | { success: false; output?: undefined; error: string };

/** A tool that is written as a class. */
export abstract class BaseTool<Input = Record<string, unknown>, Output = unknown> {
  abstract name: string;
  abstract description: string;
  /** A model's arguments are checked against it. Those of your own calls are not. */
  declare parameters?: Schema;

  abstract run(input: Input, context?: ToolContext): Output | Promise<Output>;

  /** `run` itself and no wrapper, so that a resumed run sees an edit to its source. */
  get execute(): this['run'] {
    return this.run;
  }

  /** Like `run()`, but what that throws is in the result. */
  async safeRun(input: Input): Promise<ToolResult<Output>> {
    try {
      return { success: true, output: await this.run(input) };
    } catch (error) {
      return { success: false, error: describe(error) };
    }
  }

  getSchema(): ToolDefinition {
    return definitionOf('BaseTool', this);
  }

  validate(): true {
    return validateTool(this);
  }
}

export class ToolValidationError extends PraisonError {
  override name = 'ToolValidationError';

  constructor(message: string) {
    super('INVALID_OPTION', message);
  }
}

/** @throws {ToolValidationError} if an agent would refuse the tool. */
export function validateTool(tool: unknown): true {
  if (!isObject(tool) || !name.test(tool.name) || !callable.test(tool.execute))
    throw new ToolValidationError(
      `A tool needs a name, and an execute function, as createTool() and BaseTool give it. This is ${show(tool)}.`,
    );
  try {
    const known = Object.keys(toolChecks).map((key) => [key, tool[key]]);
    checkOptions('Tool', tool.name, Object.fromEntries(known), toolChecks);
    // Only the engine knows which names and schemas it takes.
    new Agent({ name: 'validateTool', tools: [tool as unknown as Tool] });
  } catch (error) {
    throw new ToolValidationError(describe(error).replace('Agent "validateTool": ', ''));
  }
  return true;
}
