import { GoogleGenAI } from '@google/genai';
import { runTool } from '../run-tool.mjs';

export function connect({ rootUrl, apiKey, model, instructions }, tools) {
  const { models } = new GoogleGenAI({ apiKey, httpOptions: { baseUrl: rootUrl } });
  const functionDeclarations = tools.map(({ name, description, jsonSchema }) => ({
    name,
    description,
    parametersJsonSchema: jsonSchema,
  }));
  const config = { systemInstruction: instructions, tools: [{ functionDeclarations }] };
  return async (prompt) => {
    const contents = [{ role: 'user', parts: [{ text: prompt }] }];
    for (;;) {
      const response = await models.generateContent({ model, contents, config });
      const calls = response.functionCalls;
      if (!calls) return response.text;
      const parts = [];
      for (const { name, args } of calls) {
        parts.push({ functionResponse: { name, response: { output: await runTool(tools, name, args) } } });
      }
      contents.push(response.candidates[0].content, { role: 'user', parts });
    }
  };
}
