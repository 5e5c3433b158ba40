// Streams, execution, guardrails, handoffs, images and managers.

import {
  Agent,
  builtinGuardrails,
  guardrail,
  GuardrailManager,
  handoff,
  handoffFilters,
  LLMGuardrail,
  Team,
} from 'praisonai';

const output = new GuardrailManager();
output.add(builtinGuardrails.blockedWords(['secret']));
output.add(
  guardrail({
    name: 'digits',
    onFail: 'modify',
    check: (content) => {
      if (/\d/.test(content)) return { status: 'failed', modifiedContent: content.replace(/\d/g, '#') };
      return { status: 'passed' };
    },
  }),
);
const input = new LLMGuardrail({
  instructions: 'Is it polite?',
  check: async (content, response) => ({
    status: response ? 'passed' : 'failed',
    message: undefined,
    details: content,
  }),
});

const billing = new Agent({
  vision: 'high',
  timeout: 1000,
  retries: 3,
  retryDelay: 10,
  cache: true,
  cacheTTL: 60,
});
const desk = new Agent({
  guardrails: { input, output },
  handoffs: [
    billing,
    { agent: billing, description: 'Bills' },
    handoff({ agent: billing, condition: handoffFilters.topic(['refund']) }),
  ],
  vision: { detail: 'low', maxImages: 5 },
  execution: {
    timeout: 1000,
    maxConcurrent: 3,
    onRetry: (attempt, error) => console.log(attempt.toFixed(), error.code),
  },
});

await desk.chat([
  {
    role: 'user',
    content: [
      { type: 'text', text: 'Compare' },
      { type: 'image', url: 'data:,' },
      { type: 'image', path: 'a.png' },
    ],
  },
]);
for await (const piece of desk.stream('Hello')) process.stdout.write(piece satisfies string);

new Team({
  agents: [billing],
  process: 'hierarchical',
  manager: desk,
  maxRounds: 5,
  tasks: [{ description: 'Reply', guardrails: (text) => text.length < 100 }],
});

// @ts-expect-error There is no such detail.
new Agent({ vision: 'sharp' });
// @ts-expect-error A check gives a verdict.
guardrail({ check: (content) => content });
