import { readFile } from 'node:fs/promises';
import { OpenAI } from 'openai';
import { zodFunction, zodResponseFormat } from 'openai/helpers/zod';

export { connect as stream } from './stream.mjs';

/** A function from the messages and further fields of a request to the model's message. */
function connect({ baseUrl, apiKey, model, instructions }, method = 'create') {
  const { completions } = new OpenAI({ baseURL: baseUrl, apiKey }).chat;
  return async (turns, fields) => {
    const messages = [{ role: 'system', content: instructions }, ...turns];
    return (await completions[method]({ model, messages, ...fields })).choices[0].message;
  };
}

export async function converse(endpoint, messages) {
  const ask = connect(endpoint);
  const reply = async () => {
    const { role, content } = await ask(messages);
    messages.push({ role, content });
    return content;
  };
  await reply();
  return (content) => {
    messages.push({ role: 'user', content });
    return reply();
  };
}

export function answer(endpoint) {
  const ask = connect(endpoint);
  return async (content) => (await ask([{ role: 'user', content }])).content;
}

export function see(endpoint) {
  const ask = answer(endpoint);
  return async (text, { path, url }) => {
    url ??= `data:image/png;base64,${await readFile(path, 'base64')}`;
    return ask([
      { type: 'text', text },
      { type: 'image_url', image_url: { url } },
    ]);
  };
}

const formatOf = ({ zodSchema, jsonSchema }) =>
  zodSchema
    ? zodResponseFormat(zodSchema, 'response')
    : { type: 'json_schema', json_schema: { name: 'response', schema: jsonSchema, strict: true } };

const declare = ({ name, description, zodSchema, jsonSchema }) =>
  zodSchema
    ? zodFunction({ name, description, parameters: zodSchema })
    : { type: 'function', function: { name, description, parameters: jsonSchema, strict: true } };

/** With a JSON Schema, the client parses the answer and validates nothing. */
export function typed(endpoint, schema) {
  const [ask, fields] = [connect(endpoint, 'parse'), { response_format: formatOf(schema) }];
  return async (content) => (await ask([{ role: 'user', content }], fields)).parsed;
}

/** The client is made once. */
export function perRequest(endpoint, schema, tools) {
  const ask = connect(endpoint, 'parse');
  return async (content) => {
    const fields = { response_format: formatOf(schema), tools: tools.map(declare) };
    return (await ask([{ role: 'user', content }], fields)).parsed;
  };
}
