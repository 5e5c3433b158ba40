// What is asked and what is answered. The server and the checks share it.
const WORDS = ['the', 'order', 'was', 'sent', 'late', 'and', 'needs', 'a', 'refund', 'today'];

/** The model that is asked for in each wire format. */
export const MODELS = {
  chat: 'gpt-4o-mini',
  responses: 'gpt-4o-mini',
  anthropic: 'claude-haiku-4-5',
  gemini: 'gemini-2.5-flash',
};

export const PROMPT_TOKENS = 24;
export const CALL_TOKENS = 16;

const FILLER = Array.from({ length: 199 }, (_, index) => ` ${WORDS[index % WORDS.length]}`);
const FILLER_TEXT = FILLER.join('');

export const findId = (body) => /ticket-(\d+)/.exec(body)?.[1];
export const promptFor = (id) => `Summarise ticket-${id} for the support team.`;
/** An answer is 200 tokens, of which the first is the tag from its prompt. */
export const tokensFor = (id) => [`ticket-${id}`, ...FILLER];
export const answerFor = (id) => `ticket-${id}${FILLER_TEXT}`;

/** The model calls these in turn, each with the result of the one before, and then answers. */
export const LOOKUPS = [
  { name: 'find_order', description: 'Finds the order that a ticket is about.', from: 'ticket', to: 'order' },
  {
    name: 'find_parcel',
    description: 'Finds the parcel that an order went in.',
    from: 'order',
    to: 'parcel',
  },
];

/** What a contestant needs to reach the server. How the server behaves is set in the URL. */
export function endpoint({ origin, format = 'chat', mode = 'whole', latencyMs = 0 }) {
  const rootUrl = `${origin}/${mode}/${latencyMs}`;
  return {
    format,
    // For the clients that add the API's version themselves.
    rootUrl,
    baseUrl: `${rootUrl}/${format === 'gemini' ? 'v1beta' : 'v1'}`,
    apiKey: 'bench',
    model: MODELS[format],
    instructions: 'You summarise support tickets.',
  };
}
