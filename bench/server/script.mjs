// What is asked and what is answered. The server and the checks share it.
const WORDS = ['the', 'order', 'was', 'sent', 'late', 'and', 'needs', 'a', 'refund', 'today'];

export const MODEL = 'gpt-4o-mini';

/** An answer is 200 tokens: the tag from its prompt, then these. */
export const FILLER = Array.from({ length: 199 }, (_, index) => ` ${WORDS[index % WORDS.length]}`);
const FILLER_TEXT = FILLER.join('');

export const findTag = (body) => /ticket-\d+/.exec(body)?.[0];
export const promptFor = (id) => `Summarise ticket-${id} for the support team.`;
export const answerFor = (id) => `ticket-${id}${FILLER_TEXT}`;

/** What a contestant needs to reach the server. How the server behaves is set in the URL. */
export function endpoint({ origin, stream = false, latencyMs = 0 }) {
  return {
    baseUrl: `${origin}/${stream ? 'streamed' : 'whole'}/${latencyMs}/v1`,
    apiKey: 'bench',
    model: MODEL,
    instructions: 'You summarise support tickets.',
  };
}
