// `resolveBackend`: one typed answer from a model, with no agent of the user's own.
import { Agent } from '../agent';
import { optionError } from '../errors';
import type { Usage } from '../generated/wire';
import { isObject } from '../json';
import { llmCheck, llmConfigChecks, type LlmConfig, type Model } from '../llm';
import { check, checkOptions, listOf, show, type Checks } from '../options';
import { runChecks, type RunOptions } from '../run-options';
import { schemaCheck, type JsonSchema, type StandardSchema } from '../schema';
import { Team } from '../team';
import { runTeam, throwFirstFailure } from './engine';

export interface ObjectRequest<Value = unknown>
  extends RunOptions, Pick<LlmConfig, 'temperature' | 'maxTokens'> {
  /** Any system messages, and one user message. For a conversation, use an `Agent` with `outputSchema`. */
  messages: readonly { role: 'system' | 'user'; content: string }[];
  schema: StandardSchema<Value> | JsonSchema;
}

export interface Backend {
  provider: {
    /** Asks for a value that fits `schema`, and asks again if it does not. */
    generateObject<Value = unknown>(request: ObjectRequest<Value>): Promise<{ object: Value; usage: Usage }>;
  };
}

const requestChecks: Checks<ObjectRequest> = {
  ...runChecks,
  messages: listOf(
    '{ role, content } with text as content',
    check('', (value) => isObject(value) && typeof value.content === 'string'),
  ),
  schema: schemaCheck,
  temperature: llmConfigChecks.temperature,
  maxTokens: llmConfigChecks.maxTokens,
};

/** Gives direct access to a model, named as in an agent's `llm`. */
export async function resolveBackend(llm: Model, settings: LlmConfig = {}): Promise<Backend> {
  if (!llmCheck.test(llm))
    throw optionError(`resolveBackend() takes ${llmCheck.expected}, not ${show(llm)}.`);
  checkOptions('resolveBackend()', undefined, settings, llmConfigChecks);
  return { provider: { generateObject: (request) => generateObject(llm, settings, request) } };
}

async function generateObject<Value>(
  llm: Model,
  llmConfig: LlmConfig,
  request: ObjectRequest<Value>,
): Promise<{ object: Value; usage: Usage }> {
  checkOptions('generateObject()', undefined, request, requestChecks);
  const { messages, schema, temperature, maxTokens, signal } = request;
  const [question, ...others] = messages?.filter(({ role }) => role !== 'system') ?? [];
  if (!schema || question?.role !== 'user' || others.length > 0) {
    throw optionError(
      'generateObject() needs a schema and exactly one user message. For a conversation, use an Agent with outputSchema.',
    );
  }
  const instructions = messages
    .flatMap(({ role, content }) => (role === 'system' ? content : []))
    .join('\n\n');
  const agent = new Agent({ llm, llmConfig, instructions, temperature, maxTokens });
  const team = new Team({
    tasks: [{ agent, description: '{{input}}', outputPydantic: schema }],
    verbose: false,
  });
  const report = await runTeam(team, question.content, signal);
  throwFirstFailure(report);
  return { object: report.tasks[0]!.parsed as Value, usage: report.usage };
}
