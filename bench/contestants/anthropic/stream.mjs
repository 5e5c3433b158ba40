import { Anthropic } from '@anthropic-ai/sdk';

export function connect({ rootUrl, apiKey, model, instructions }) {
  const client = new Anthropic({ baseURL: rootUrl, apiKey });
  const settings = { model, system: instructions, max_tokens: 1024, stream: true };
  return async (prompt, onText) => {
    const messages = [{ role: 'user', content: prompt }];
    // Lighter than `messages.stream()`, which also builds up the whole message.
    for await (const event of await client.messages.create({ ...settings, messages })) {
      if (event.type === 'content_block_delta') onText(event.delta.text);
    }
  };
}
