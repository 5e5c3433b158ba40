import { OpenAI } from 'openai';

const chat =
  (client, { model, instructions }) =>
  async (prompt, onText) => {
    const messages = [
      { role: 'system', content: instructions },
      { role: 'user', content: prompt },
    ];
    for await (const chunk of await client.chat.completions.create({ model, messages, stream: true })) {
      onText(chunk.choices[0]?.delta.content);
    }
  };

const responses =
  (client, { model, instructions }) =>
  async (input, onText) => {
    for await (const event of await client.responses.create({ model, instructions, input, stream: true })) {
      if (event.type === 'response.output_text.delta') onText(event.delta);
    }
  };

export function connect({ format, baseUrl, apiKey, ...settings }) {
  return { chat, responses }[format](new OpenAI({ baseURL: baseUrl, apiKey }), settings);
}
