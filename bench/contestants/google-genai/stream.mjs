import { GoogleGenAI } from '@google/genai';

export function connect({ rootUrl, apiKey, model, instructions }) {
  const { models } = new GoogleGenAI({ apiKey, httpOptions: { baseUrl: rootUrl } });
  const config = { systemInstruction: instructions };
  return async (contents, onText) => {
    for await (const chunk of await models.generateContentStream({ model, contents, config }))
      onText(chunk.text);
  };
}
