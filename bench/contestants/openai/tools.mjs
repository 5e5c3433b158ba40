import { OpenAI } from 'openai';
import { runTool } from '../run-tool.mjs';

const declare = ({ name, description, jsonSchema }) => ({
  name,
  description,
  parameters: jsonSchema,
  strict: true,
});

function chat(client, { model, instructions }, tools) {
  const declared = tools.map((tool) => ({ type: 'function', function: declare(tool) }));
  return async (prompt) => {
    const messages = [
      { role: 'system', content: instructions },
      { role: 'user', content: prompt },
    ];
    for (;;) {
      const { message } = (await client.chat.completions.create({ model, messages, tools: declared }))
        .choices[0];
      if (!message.tool_calls) return message.content;
      messages.push(message);
      for (const { id, function: call } of message.tool_calls) {
        const content = await runTool(tools, call.name, JSON.parse(call.arguments));
        messages.push({ role: 'tool', tool_call_id: id, content });
      }
    }
  };
}

function responses(client, { model, instructions }, tools) {
  const declared = tools.map((tool) => ({ type: 'function', ...declare(tool) }));
  return async (prompt) => {
    const input = [{ role: 'user', content: prompt }];
    for (;;) {
      const response = await client.responses.create({ model, instructions, input, tools: declared });
      const calls = response.output.filter(({ type }) => type === 'function_call');
      if (calls.length === 0) return response.output_text;
      input.push(...response.output);
      for (const call of calls) {
        const output = await runTool(tools, call.name, JSON.parse(call.arguments));
        input.push({ type: 'function_call_output', call_id: call.call_id, output });
      }
    }
  };
}

export function connect({ format, baseUrl, apiKey, ...settings }, tools) {
  return { chat, responses }[format](new OpenAI({ baseURL: baseUrl, apiKey }), settings, tools);
}
