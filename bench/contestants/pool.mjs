/** Turns a peer's one call into a fan-out, at the least cost: only the answers' text is kept. */
export function pooled(ask) {
  return async (prompts, concurrency) => {
    const answers = Array.from({ length: prompts.length });
    let next = 0;
    const work = async () => {
      while (next < prompts.length) {
        const index = next++;
        answers[index] = await ask(prompts[index]);
      }
    };
    await Promise.all(Array.from({ length: concurrency }, work));
    return answers;
  };
}
