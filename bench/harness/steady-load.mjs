// For scenarios in which the slowest contestant costs too much to be given the fastest one's count.
import { answerFor, MODELS, promptFor } from '../server/script.mjs';
import { timed } from './meters.mjs';

const CONCURRENCY = 64;
const MAX_CALLS = 5000;
const SHORT = { warmUpMs: 400, measureMs: 400 };

/** The parameters of the trials that decide a goal. */
export const LONG = { warmUpMs: 4000, measureMs: 2000 };

export const FORMAT_CASES = Object.keys(MODELS).map((format) => ({ label: format, format, ...SHORT }));

let nextId = 0;

/** Keeps calls in flight until the time or the count is used up, and resolves to their number. */
async function keepAsking(ask, durationMs) {
  const first = nextId;
  const deadline = performance.now() + durationMs;
  const work = async () => {
    do {
      const id = nextId++;
      const answer = await ask(promptFor(id));
      // Checked at once: kept for later, answers joined from pieces would burden the collector.
      if (answer !== answerFor(id)) {
        throw new Error(`Answer ${id} is wrong: ${JSON.stringify(answer)?.slice(0, 80)}`);
      }
    } while (nextId - first < MAX_CALLS && performance.now() < deadline);
  };
  await Promise.all(Array.from({ length: CONCURRENCY }, work));
  return nextId - first;
}

/** The CPU microseconds that one `ask(prompt)` costs after the warm-up. */
export async function cpuPerCall(ask, { warmUpMs, measureMs }) {
  await keepAsking(ask, warmUpMs);
  const { result: calls, cpuUs } = await timed(() => keepAsking(ask, measureMs));
  return cpuUs / calls;
}
