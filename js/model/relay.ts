// Passes a model object's request on to a real model. `src/agent/relay.rs` is the other half.
import { addon } from '../native/addon';
import { EngineRun } from '../native/bridge';
import type { ErrorCode, Failure, ModelReply, Usage, MemberSpec } from '../generated/wire';
import { toWire } from '../shared/json';
import type { CustomModelReply } from './custom-model';
import { Callbacks } from '../native/callbacks';
import { keySettings } from './api-key';
import { llmConfigChecks, type LlmConfig } from './llm-config';
import type { ModelRequest } from './model-exchange';
import type { AgentHandle } from '../generated/addon';
import { fromAddon } from '../shared/errors';
import { checkOptions, name, nested } from '../shared/options';

type End = { Ok: { turn: Partial<ModelReply>; usage: Usage } } | { Err: Failure } | null;

/** These are answers too, and the engine that asked will make the same failure of them. */
const AS_REPLY: Partial<Record<ErrorCode, CustomModelReply>> = {
  EMPTY_ANSWER: { text: '' },
  TRUNCATED: { text: '', finishReason: 'length' },
  CONTENT_FILTERED: { text: '', finishReason: 'content_filter' },
};

/** An agent with nothing but a way to reach the model. */
function handleOf(
  request: ModelRequest,
  llm: string | undefined,
  callbacks: Callbacks,
  llmConfig: LlmConfig = {},
): AgentHandle {
  checkOptions(
    'recordedModel()',
    undefined,
    { llm, llmConfig },
    { llm: name, llmConfig: nested(llmConfigChecks) },
  );
  const spec: MemberSpec = {
    agent: { name: 'recorder', instructions: '' },
    llm,
    settings: {
      ...llmConfig,
      ...keySettings(llmConfig.apiKey, callbacks),
      ...request.settings,
      stream: true,
    } as MemberSpec['settings'],
    tools: [],
    handoffs: [],
  };
  try {
    return new addon.AgentHandle(toWire(spec), []);
  } catch (error) {
    throw fromAddon(error, 'recordedModel()');
  }
}

export class RelayRun extends EngineRun<End> {
  readonly #callbacks = new Callbacks();

  async forward(
    request: ModelRequest,
    llm: string | undefined,
    llmConfig: LlmConfig | undefined,
  ): Promise<CustomModelReply> {
    const handle = handleOf(request, llm, this.#callbacks, llmConfig);
    const end = await this.drive((engine, id) => engine.startRelay(id, handle, toWire(request)));
    if (!end) throw this.signal.reason;
    if ('Err' in end) {
      const reply = AS_REPLY[end.Err.code];
      if (reply) return reply;
      const error = this.toError(end.Err);
      // With no status to go by, it would be paid for again.
      throw end.Err.code === 'CONTEXT_TOO_LONG' ? Object.assign(error, { retryable: false }) : error;
    }
    const { text, calls, raw } = end.Ok.turn;
    const { inputTokens, outputTokens } = end.Ok.usage;
    return { text, toolCalls: calls, raw, usage: { inputTokens, outputTokens } };
  }

  protected onOwnRequest(): void {}
}
