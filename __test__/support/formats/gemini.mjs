import { words } from './pieces.mjs';

const usageMetadata = {
  promptTokenCount: 20,
  cachedContentTokenCount: 16,
  candidatesTokenCount: 5,
  thoughtsTokenCount: 4,
  totalTokenCount: 29,
};
const OVERLOADED = { error: { code: 503, message: 'Overloaded', status: 'UNAVAILABLE' } };
const event = (payload) => `data: ${JSON.stringify(payload)}\r\n\r\n`;
const reasonOf = ({ ending }) => ({ limit: 'MAX_TOKENS', filter: 'SAFETY' })[ending] ?? 'STOP';

function response(parts, finishReason) {
  const candidates = [{ content: { role: 'model', parts }, finishReason, index: 0 }];
  return {
    candidates,
    usageMetadata: finishReason ? usageMetadata : { promptTokenCount: 20 },
    modelVersion: 'test-model',
  };
}

/** Arguments that are not JSON can only be sent as a string. */
function argsOf(json) {
  try {
    return json ? JSON.parse(json) : undefined;
  } catch {
    return json;
  }
}

const partsOf = ({ thought, calls }, texts) => [
  ...(thought ? [{ text: thought, thought: true }] : []),
  ...texts.map((text) => ({ text })),
  ...calls.map(({ id, name, arguments: json }, at) => ({
    functionCall: { id, name, args: argsOf(json) },
    thoughtSignature: thought && at === 0 ? 'sealed' : undefined,
  })),
];
const partsIn = (body, kind) =>
  body.contents.flatMap(({ parts }) => parts).flatMap((part) => part[kind] ?? []);

export const gemini = {
  name: 'Gemini',
  options: (origin) => ({ llm: 'gemini-3-flash', baseUrl: origin }),
  whole: (turn) => response(partsOf(turn, turn.text ? [turn.text] : []), reasonOf(turn)),
  opening: (turn) => partsOf(turn, words(turn.text)).map((part) => event(response([part]))),
  closing: (turn) => [event(response([{ text: '' }], reasonOf(turn)))],
  overloaded: OVERLOADED,
  errorEvent: event(OVERLOADED),
  resultsOf: (body) =>
    partsIn(body, 'functionResponse').map(({ id, response: told }) => [id, told.output ?? told.error]),
  callsOf: (body) => partsIn(body, 'functionCall').map(({ id, args = {} }) => [id, args]),
};
