import { answer } from './chat.mjs';

/** A script whose model makes `calls`, each `[name, arguments]`, and then answers with their results. */
export function useTools(...calls) {
  return (prompt, { body }) => {
    const results = body.messages.filter(({ role }) => role === 'tool');
    if (results.length > 0) return results.map(({ content }) => content).join(' ');
    const offered = calls.filter(([name]) => body.tools.some((tool) => tool.function.name === name));
    const toolCalls = offered.map(([name, input], index) => ({
      index,
      id: `call_${index}`,
      type: 'function',
      function: { name, arguments: JSON.stringify(input) },
    }));
    return answer(null, { finishReason: 'tool_calls', message: { tool_calls: toolCalls } });
  };
}
