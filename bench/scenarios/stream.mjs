import { cpuPerCall, FORMAT_CASES, LONG } from '../harness/steady-load.mjs';
import { endpoint } from '../server/script.mjs';

export const title = 'a 200-token answer read piece by piece, 64 at a time';
export const adapter = 'stream';
export const cases = FORMAT_CASES;
export const final = { metric: 'cpuUs', params: LONG };
export const metrics = {
  cpuUs: { label: 'CPU µs per call', goal: { ratio: 0.25 } },
  pieces: { label: 'pieces per answer' },
};

export async function measure({ connect }, { origin, format, ...durations }) {
  const stream = await connect(endpoint({ origin, format, mode: 'streamed' }));
  let answers = 0;
  let pieces = 0;
  const ask = async (prompt) => {
    let answer = '';
    await stream(prompt, (text) => {
      if (!text) return;
      answer += text;
      pieces++;
    });
    answers++;
    return answer;
  };
  const cpuUs = await cpuPerCall(ask, durations);
  return { cpuUs, pieces: pieces / answers };
}
