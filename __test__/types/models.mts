import { Agent, type CustomModel } from 'praisonai';

// The AI SDK's own declarations do not compile without the DOM's.
declare const aiSdkModel: {
  readonly specificationVersion: 'v3';
  readonly provider: string;
  readonly modelId: string;
  doGenerate(options: { prompt: unknown[] }): PromiseLike<{ content: unknown[] }>;
  doStream(options: { prompt: unknown[] }): PromiseLike<{ stream: unknown }>;
};
const own: CustomModel = {
  generateText: ({ tools = [] }) => ({ toolCalls: tools.map(({ name }) => ({ name })) }),
};

for (const llm of [aiSdkModel, own]) new Agent({ llm });

new Agent({ llmConfig: { api: 'responses' } });
// @ts-expect-error
new Agent({ api: 'messages' });
