import { OpenAI } from 'openai';
import { pooled } from '../pool.mjs';

export function connect({ baseUrl, apiKey, model, instructions }) {
  const client = new OpenAI({ baseURL: baseUrl, apiKey });
  return pooled(async (prompt) => {
    const messages = [
      { role: 'system', content: instructions },
      { role: 'user', content: prompt },
    ];
    const completion = await client.chat.completions.create({ model, messages });
    return completion.choices[0].message.content;
  });
}
