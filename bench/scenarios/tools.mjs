import { z } from 'zod';
import { cpuPerCall, FORMAT_CASES, LONG } from '../harness/steady-load.mjs';
import { endpoint, LOOKUPS } from '../server/script.mjs';

export const title = 'a tool loop of three turns, 64 at a time, whole answers';
export const adapter = 'tools';
export const cases = FORMAT_CASES;
export const final = { metric: 'cpuUs', params: LONG };
export const metrics = { cpuUs: { label: 'CPU µs per loop', goal: { ratio: 0.2 } } };

const TOOLS = LOOKUPS.map(({ name, description, from, to }) => ({
  name,
  description,
  zodSchema: z.object({ [from]: z.string() }),
  jsonSchema: {
    type: 'object',
    properties: { [from]: { type: 'string' } },
    required: [from],
    additionalProperties: false,
  },
  execute: async (input) => input[from].replace(from, to),
}));

export async function measure({ connect }, { origin, format, ...durations }) {
  const ask = await connect(endpoint({ origin, format, mode: 'tools' }), TOOLS);
  return { cpuUs: await cpuPerCall(ask, durations) };
}
