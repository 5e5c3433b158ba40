import { optionError } from '../../shared/errors';
import { definitionOf } from './spec';
import type { Tool, ToolDefinition } from './tool';

/** Tools by name, to share among agents. */
export class ToolRegistry {
  readonly #tools = new Map<string, Tool>();

  register(tool: Tool): this {
    if (this.#tools.has(tool.name))
      throw optionError(`ToolRegistry: it already has a tool named "${tool.name}".`);
    this.#tools.set(tool.name, tool);
    return this;
  }

  get(name: string): Tool | undefined {
    return this.#tools.get(name);
  }

  list(): Tool[] {
    return [...this.#tools.values()];
  }

  toOpenAITools(): ToolDefinition[] {
    return this.list().map((tool) => definitionOf('ToolRegistry', tool));
  }

  getByCategory(category: string): Tool[] {
    return this.list().filter((tool) => tool.category === category);
  }
}
