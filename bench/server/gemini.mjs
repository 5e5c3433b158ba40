import { CALL_TOKENS, MODELS, PROMPT_TOKENS } from './script.mjs';

const PATH = /^\/v1(beta)?\/models\/[^/]+:(generateContent|streamGenerateContent\?alt=sse)$/;

/** A whole answer and each event of a stream have this one shape. */
const response = (part, tokens, finishReason) => ({
  candidates: [{ content: { parts: [part], role: 'model' }, finishReason, index: 0 }],
  usageMetadata: {
    promptTokenCount: PROMPT_TOKENS,
    candidatesTokenCount: tokens,
    totalTokenCount: PROMPT_TOKENS + tokens,
    promptTokensDetails: [{ modality: 'TEXT', tokenCount: PROMPT_TOKENS }],
  },
  modelVersion: MODELS.gemini,
  responseId: 'bench',
});

export const gemini = {
  serves: (path) => PATH.test(path),
  isStreamed: ({ path }) => path.endsWith('alt=sse'),
  toolResultMark: '"functionResponse"',
  answer: (tokens) => response({ text: tokens.join('') }, tokens.length, 'STOP'),
  toolCall: (id, name, args) => ({
    ...response({ functionCall: { name, args } }, CALL_TOKENS, 'STOP'),
    responseId: id,
  }),
  events: (tokens) =>
    tokens.map((text, index) => {
      const finishReason = index === tokens.length - 1 ? 'STOP' : undefined;
      return `data: ${JSON.stringify(response({ text }, index + 1, finishReason))}\r\n\r\n`;
    }),
};
