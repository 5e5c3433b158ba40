import { Anthropic } from '@anthropic-ai/sdk';
import { runTool } from '../run-tool.mjs';

export function connect({ rootUrl, apiKey, model, instructions }, tools) {
  const client = new Anthropic({ baseURL: rootUrl, apiKey });
  const declared = tools.map(({ name, description, jsonSchema }) => ({
    name,
    description,
    input_schema: jsonSchema,
  }));
  const settings = { model, system: instructions, max_tokens: 1024, tools: declared };
  return async (prompt) => {
    const messages = [{ role: 'user', content: prompt }];
    for (;;) {
      const { content, stop_reason } = await client.messages.create({ ...settings, messages });
      if (stop_reason !== 'tool_use') return content[0].text;
      const results = [];
      for (const { id, name, input } of content.filter(({ type }) => type === 'tool_use')) {
        results.push({ type: 'tool_result', tool_use_id: id, content: await runTool(tools, name, input) });
      }
      messages.push({ role: 'assistant', content }, { role: 'user', content: results });
    }
  };
}
