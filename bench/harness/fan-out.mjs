import { answerFor, promptFor } from '../server/script.mjs';
import { checkAll } from './check.mjs';
import { timed } from './meters.mjs';

let nextId = 0;

/** Times `askAll` on `count` prompts that no cache has seen, then checks each answer. */
export async function timeFanOut(askAll, count, concurrency) {
  const first = nextId;
  nextId += count;
  const prompts = Array.from({ length: count }, (_, index) => promptFor(first + index));
  const { result, ...figures } = await timed(() => askAll(prompts, concurrency));
  checkAll(result, count, (index) => answerFor(first + index));
  return figures;
}
