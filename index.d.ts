/// <reference lib="esnext.disposable" />
/**
* Who gave a row's answer, in a task with a cascade.
*/
type AnsweredBy = "model" | "cascade";
/**
* The strictest comes first.
*/
type AutonomyMode = "suggest" | "auto_edit" | "full_auto";
type BatchState = "sent" | "running" | "queueFull" | "ended";
/**
* The rows with one answer. Those that were audited go by the model's.
*/
type CascadeClass = {
  /**
  * Such as `refund`, or `angry: true` if the schema has several fields.
  */
  answer: string;
  /**
  * Rows that the model answered, in this call or an earlier one.
  */
  asked: number;
  /**
  * Rows that the cascade answered, each in place of a call.
  */
  saved: number;
  /**
  * Rows that were drawn at random from those that the cascade would have answered, and put to the model.
  */
  audited: number;
  /**
  * Those of them on which the two agreed.
  */
  agreed: number;
};
/**
* What one task's cascade did.
*/
type CascadeReport = {
  /**
  * Those that came to it, failed ones included.
  */
  rows: number;
  /**
  * The share of all rows that have the model's answer, as the audit estimates it. `null` if the loop stopped short.
  */
  agreement: number | null;
  /**
  * With 95% confidence, that share is at least this.
  */
  bound: number | null;
  classes: Array<CascadeClass>;
  /**
  * Rows that the model answered, in this call or an earlier one.
  */
  asked: number;
  /**
  * Rows that the cascade answered, each in place of a call.
  */
  saved: number;
  /**
  * Rows that were drawn at random from those that the cascade would have answered, and put to the model.
  */
  audited: number;
  /**
  * Those of them on which the two agreed.
  */
  agreed: number;
};
/**
* One round of `reflection`.
*/
type Critique = {
  /**
  * The answer that was reviewed.
  */
  answer: string;
  critique: string;
  satisfied: boolean;
};
/**
* The stable name of a kind of failure. `docs/reference/errors.md` explains each.
*/
type ErrorCode = "INVALID_OPTION" | "MISSING_API_KEY" | "AUTHENTICATION" | "MODEL_NOT_FOUND" | "NO_CREDIT" | "RATE_LIMITED" | "SERVER_ERROR" | "CONNECTION" | "TIMEOUT" | "BAD_REQUEST" | "CONTEXT_TOO_LONG" | "BAD_RESPONSE" | "TRUNCATED" | "CONTENT_FILTERED" | "EMPTY_ANSWER" | "INVALID_OUTPUT" | "INPUT_BLOCKED" | "OUTPUT_BLOCKED" | "GUARDRAIL_FAILED" | "MAX_ROUNDS" | "REPEATED_CALL" | "CALLS_SUGGESTED" | "HANDLER_FAILED" | "DEPENDENCY_FAILED" | "BAD_IMAGE" | "BAD_FILE" | "WRITE_FAILED" | "RESULTS_NOT_KEPT" | "BAD_VARIABLE" | "STORE_FAILED" | "SESSION_EXPIRED" | "MCP_FAILED" | "MISSING_PACKAGE" | "BAD_CONDITION" | "MAX_STEPS" | "MEMORY_FAILED" | "KNOWLEDGE_FAILED" | "BUDGET_EXCEEDED" | "AWAITING_APPROVAL" | "AWAITING_BATCH" | "BATCH_CANCELLED" | "AWAITING_CASCADE" | "REFUSED" | "RUN_LOCKED" | "RUN_NOT_FOUND" | "NO_WORKER" | "WORKER_LOST" | "TOO_LARGE" | "INTERNAL";
/**
* One step of a model's plan.
*/
type PlannedStep = {
  description: string;
  /**
  * `null` if the step has not ended.
  */
  result: string | null;
};
type Process = "sequential" | "parallel" | "workflow" | "hierarchical";
/**
* How a run ended.
*/
type RunStatus = "completed" | "stopped" | "failed" | "cancelled" | "paused" | "budget_exceeded" | "awaiting_batch";
/**
* A tool call that a model has asked for, and that has not been run.
*/
type SuggestedCall = {
  tool: string;
  /**
  * As the model wrote them, which is JSON unless it erred.
  */
  arguments: string;
};
/**
* How a task ended. A `degraded` one has a result, but made without an input that failed.
*/
type TaskStatus = "completed" | "degraded" | "failed" | "skipped" | "cancelled";
/**
* Tokens, requests and dollars spent, failed attempts included.
*/
type Usage = {
  inputTokens: number;
  outputTokens: number;
  totalTokens: number;
  requests: number;
  /**
  * Those of `inputTokens` that were read from the provider's cache.
  */
  cachedInputTokens: number;
  /**
  * Those of `inputTokens` that were written to it.
  */
  cacheWriteTokens: number;
  /**
  * Those of `outputTokens` that the model thought with.
  */
  reasoningTokens: number;
  /**
  * The provider's own web searches. Absent if there were none.
  */
  searches?: number;
  /**
  * US dollars, or `null` if the cost of any reply is not known.
  */
  usd: number | null;
};
/**
* US dollars.
*/
type UsdRange = {
  /**
  * If no request is sent that may be spared, and answers and earlier results have no length.
  */
  low: number;
  /**
  * If all are sent, and each answer is as long as it may be. `null` if how many there are is not known.
  */
  high: number | null;
};
/**
* A page that an answer rests on.
*/
type WebSource = {
  /**
  * Always `http` or `https`.
  */
  url: string;
  /**
  * The URL again, if the page has none.
  */
  title: string;
};
interface ErrorDetails {
  status?: number;
  requestId?: string;
  suggestedCalls?: SuggestedCall[];
  cause?: unknown;
}
/** Every error that this package makes. Branch on `code`, which is stable; messages may change. */
declare class PraisonError extends Error {
  override name: string;
  readonly code: ErrorCode;
  /** The HTTP status, when a server gave one. */
  readonly status: number | undefined;
  /** The provider's id for the request, when it gave one. */
  readonly requestId: string | undefined;
  /** With `CALLS_SUGGESTED`: the tool calls that the model would have made. */
  readonly suggestedCalls: SuggestedCall[] | undefined;
  constructor(code: ErrorCode, message: string, options?: ErrorDetails);
}
/** What a model says of one reply. */
type TokenCounts = Partial<Omit<Usage, "totalTokens" | "requests" | "searches" | "usd">>;
/** Gives a key or a short-lived token. It is called at the first request, every five minutes, and after a 401. */
type ApiKeyFunction = () => string | PromiseLike<string>;
/** The settings that a task may have too, in place of its agent's. Each is sent only when set. */
interface ModelTuning {
  /** How hard the model thinks. Which levels it takes depends on the model. */
  reasoning?: "none" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max";
  topP?: number;
  seed?: number;
  /** Texts at which the answer ends. */
  stop?: readonly string[];
  /** `'required'` and `{ tool }` hold until a tool has been called. Default: `'auto'`. */
  toolChoice?: "auto" | "none" | "required" | {
    tool: string;
  };
  /** `'flex'` costs about half and may wait for capacity. It is no part of what an answer is stored by. */
  serviceTier?: "default" | "flex" | "priority";
  /** Merged into each request's body. For an AI SDK model, its own `providerOptions`. */
  providerOptions?: Record<string, unknown>;
}
/** What to ask of a model. Model objects and recordings are given those that are set. */
interface GenerationSettings extends ModelTuning {
  /** Sent only when set. */
  temperature?: number;
  /** The most tokens in an answer. One that is cut off is a failure. */
  maxTokens?: number;
}
/** How to reach a model and what to ask of it. */
interface LlmConfig extends GenerationSettings {
  /** The server's base URL, such as `http://localhost:11434/v1`. With one, no key is needed. */
  baseUrl?: string;
  apiKey?: string | ApiKeyFunction;
  /** Milliseconds for one whole request. Default: no limit but `idleTimeout`. */
  timeout?: number;
  /** Milliseconds for which the model may write nothing. Default: 10 minutes, unless `timeout` is set. */
  idleTimeout?: number;
  headers?: Record<string, string>;
  /** Speak OpenAI's Chat Completions or Responses, whatever the model. Default: chosen by model and host. */
  api?: "chat" | "responses";
}
/** A JSON Schema. Its `$ref`s may point only within itself. */
type JsonSchema = Readonly<Record<string, unknown>>;
/** A validator that follows Standard Schema, as Zod, Valibot and ArkType do. */
interface StandardSchema<Output = unknown> {
  readonly "~standard": {
    readonly vendor?: string;
    readonly validate: (value: unknown) => StandardResult<Output> | Promise<StandardResult<Output>>;
    readonly jsonSchema?: {
      readonly input: (options: {
        target: "draft-2020-12";
        libraryOptions?: Record<string, unknown>;
      }) => unknown;
    };
  };
}
type StandardResult<Output> = {
  readonly value: Output;
  readonly issues?: undefined;
} | {
  readonly issues: readonly StandardIssue[];
};
interface StandardIssue {
  readonly message: string;
  /** Not in the standard, but Zod names the type here. */
  readonly expected?: unknown;
  readonly path?: readonly (PropertyKey | {
    readonly key: PropertyKey;
  })[] | undefined;
}
/** What an answer must fit. */
type Schema = JsonSchema | StandardSchema;
/** The type of the values that a JSON Schema, written in place, allows. An object that may also be something else is `Mixed`. */
type FromJsonSchema<S, Mixed = never> = S extends {
  enum: readonly (infer Choice)[];
} ? Choice : S extends {
  type: "string";
} ? string : S extends {
  type: "number" | "integer";
} ? number : S extends {
  type: "boolean";
} ? boolean : S extends {
  type: "array";
} ? (S extends {
  items: infer Item;
} ? FromJsonSchema<Item, Mixed> : unknown)[] : S extends {
  properties: infer Fields;
} ? FromFields<Fields, S extends {
  required: readonly (infer Key)[];
} ? Key : never, Mixed> | (S extends {
  type: "object";
} ? never : Mixed) : unknown;
type FromFields<Fields, Required, Mixed> = { -readonly [Key in keyof Fields as Key extends Required ? Key : never]: FromJsonSchema<Fields[Key], Mixed> } & { -readonly [Key in keyof Fields as Key extends Required ? never : Key]?: FromJsonSchema<Fields[Key], Mixed> };
/** The type of an answer that fits a schema. */
type SchemaOutput<S> = S extends StandardSchema<infer Output> ? Output : FromJsonSchema<S, unknown>;
interface RequestSettings extends GenerationSettings {
  /** From the agent's `vision`. */
  imageDetail?: "low" | "high" | "auto";
}
/** A language model of the AI SDK, such as `openai('gpt-4o')`, of specification v2 or later. */
interface AiSdkModel {
  readonly specificationVersion: string;
  readonly provider: string;
  readonly modelId: string;
  doGenerate(options: never): PromiseLike<unknown>;
  doStream(options: never): PromiseLike<unknown>;
}
/** A PDF has a URL or a data URL. A model object finds a text file in `content` instead. */
type AttachedFile = {
  name: string;
  url: string;
} | {
  name: string;
  text: string;
};
interface ChatMessage {
  role: "system" | "user" | "assistant" | "tool";
  content: string;
  /** URLs or data URLs. */
  images?: string[];
  files?: AttachedFile[];
  /** The tools that an assistant message calls. `arguments` is the text that the model wrote. */
  toolCalls?: {
    id: string;
    name: string;
    arguments: string;
  }[];
  /** The call that a tool message answers. */
  toolCallId?: string;
  /** The tool that a tool message comes from. */
  name?: string;
  /** A tool message's content is an error. */
  isError?: boolean;
}
/**
* A model that you call yourself. What it throws is retried, unless it has `retryable: false`, or a
* `status` with which a server's reply would not be.
*/
interface CustomModel {
  /** It reads a message's `files`. Without this a PDF is refused, so that none is left out unnoticed. */
  readonly acceptsFiles?: boolean;
  generateText(request: CustomModelRequest): CustomModelReply | PromiseLike<CustomModelReply>;
}
interface CustomModelRequest extends RequestSettings {
  messages: ChatMessage[];
  /** Absent when there are none. */
  tools?: {
    name: string;
    description: string;
    parameters: JsonSchema;
  }[];
  schema?: JsonSchema;
  signal: AbortSignal;
}
interface CustomModelReply {
  /** May be left out beside `toolCalls`. */
  text?: string;
  /** `arguments` is an object, or its JSON text. */
  toolCalls?: {
    id?: string;
    name: string;
    arguments?: unknown;
  }[];
  /** `'length'` and `'content_filter'` fail the call. */
  finishReason?: string;
  usage?: TokenCounts;
}
/** A model's name, optionally as `provider/model`, an AI SDK language model, or your own model object. */
type Model = string | AiSdkModel | CustomModel;
interface RateLimit {
  requestsPerMinute?: number;
  /** Input and output together. */
  tokensPerMinute?: number;
  /** Milliseconds to wait for a server that refuses every request for its rate limit. Default: 600,000, or 60,000 with a `fallback`. */
  maxWait?: number;
}
/** A fallback with settings of its own. It never has the agent's `baseUrl`, `apiKey`, `headers`, `api` or `providerOptions`. */
interface FallbackConfig extends Omit<LlmConfig, "toolChoice"> {
  llm: Model;
  rateLimit?: RateLimit;
}
type Fallback = Model | FallbackConfig;
interface CallerOptions {
  /** Names one user's conversation. Its history, memory and cached answers are kept apart from all others. */
  sessionId?: string;
  /** Any value, such as the user who is signed in. Tools are given it. It is never sent to a model or stored. */
  context?: unknown;
}
/** What a tool is told of the call that it serves. */
interface ToolContext {
  agentName: string;
  /** That of the call, or else the agent's own. */
  sessionId: string;
  /** The `context` that the call was given, if any. */
  context?: unknown;
  runId: string;
  /** Fires when the call is cancelled. */
  signal: AbortSignal;
}
/** With no schema the arguments are typed as text, but only their presence is checked. */
type ToolArguments<Parameters> = [Parameters] extends [StandardSchema<infer Output>] ? Output : [Parameters] extends [{
  properties: unknown;
}] ? FromJsonSchema<Parameters> : [Parameters] extends [undefined] ? Record<string, string> : Record<string, unknown>;
interface ToolOptions<Parameters extends Schema | undefined = Schema | undefined> {
  name: string;
  /** Tells the model when to use it. */
  description?: string;
  /** Arguments that do not fit go back to the model, and `execute` is not called. */
  parameters?: Parameters;
  /** For `ToolRegistry.getByCategory()`. */
  category?: string;
  /** Pause the run until a person approves each call. Needs a team's run with a `runId`. */
  needsApproval?: boolean;
  /** Anything but a string goes to the model as JSON, and what it throws goes as an error. */
  execute(input: ToolArguments<Parameters>, context: ToolContext): unknown;
}
/** A function that a model may call. */
interface Tool<Input = never> extends Omit<ToolOptions, "execute"> {
  execute(input: Input, context?: ToolContext): unknown;
}
/** A definition in OpenAI's form. Its function is the one of that name in `toolFunctions`. */
interface ToolDefinition {
  type: string;
  function: {
    name: string;
    description?: string;
    parameters?: JsonSchema;
  };
}
type ToolFunction = (...parameters: never[]) => unknown;
/** An `Agent` or a `Team`. It becomes a tool that takes `{ prompt }`. */
interface AgentOrTeam {
  readonly verbose: boolean;
  readonly pretty: boolean;
  start(prompt: string): Promise<string | string[]>;
}
type ToolLike = Tool | ToolFunction | ToolDefinition | AgentOrTeam;
/** A tool whose function is written `run`. */
type WithRun<Options extends Pick<Tool, "execute">> = Omit<Options, "execute"> & {
  run: Options["execute"];
};
/** Defines a tool whose arguments are typed and checked by its `parameters`. */
declare function tool$1<const Parameters extends Schema | undefined = undefined>(options: ToolOptions<Parameters>): Tool<ToolArguments<Parameters>>;
declare function tool$1<const Parameters extends Schema | undefined = undefined>(options: WithRun<ToolOptions<Parameters>>): Tool<ToolArguments<Parameters>> & WithRun<Tool<ToolArguments<Parameters>>>;
/** One result of your own search. The model reads all its fields. */
interface SearchResult {
  url: string;
  title?: string;
  snippet?: string;
}
type SearchFunction = (query: string, context: ToolContext & Pick<WebOptions, "maxResults" | "allowedDomains">) => readonly SearchResult[] | Promise<readonly SearchResult[]>;
interface WebOptions {
  /** Your own search, in place of the provider's. */
  search?: SearchFunction | boolean;
  /** The most results of each of your searches. With a provider's: the most sources, and the most searches in a request. */
  maxResults?: number;
  /** Such as `wikipedia.org`. Subdomains are included. */
  allowedDomains?: readonly string[];
}
type WebOption = boolean | WebOptions;
/** The call's `sessionId` and `context`, if it has them, and a signal that fires when it is cancelled. */
interface ApproachContext extends CallerOptions {
  signal: AbortSignal;
}
interface ReflectionOptions {
  /** The most critiques. Each that is not content is followed by a revision. Default: 3. */
  rounds?: number;
  /** What the critic is to look for. */
  prompt?: string;
  /** The critic. Default: the agent's model. */
  llm?: Fallback;
  /** Is shown each answer before the critic, and ends the rounds by returning true. */
  stopWhen?: (output: string, context: ApproachContext) => unknown;
}
interface PlanningOptions {
  /** The most steps in a plan. Default: 5. */
  maxSteps?: number;
  /** Writes the plan. Default: the agent's model, which does the steps in any case. */
  llm?: Fallback;
  /** Pause the run until a person approves, edits or refuses the plan. Needs a `runId`. */
  needsApproval?: boolean;
}
interface AutonomyOptions {
  /** Default: `'auto_edit'` with `approve`, and otherwise `'full_auto'`. */
  mode?: AutonomyMode;
  /** Another spelling of `mode`. */
  level?: AutonomyMode;
  /** For `'auto_edit'`: decides each call at once, in place of a pause. Only `true` is a yes. */
  approve?: (call: SuggestedCall, context: ApproachContext) => boolean | Promise<boolean>;
  /** Fail when the same call has had the same result so many times in a row. Default: 3. */
  maxRepeats?: number;
}
/** On a task, each takes the place of the agent's, and `false` turns that off. */
interface ApproachOptions {
  /** Have each answer criticised and revised. */
  reflection?: boolean | "minimal" | "standard" | "thorough" | ReflectionOptions;
  /** Write a plan, do its steps with the tools, and then answer. */
  planning?: boolean | "auto" | PlanningOptions;
  /** Tool calls are only reported (`'suggest'`), wait for approval (`'auto_edit'`), or run (`'full_auto'` or `true`). */
  autonomy?: boolean | AutonomyMode | AutonomyOptions;
}
interface GuardrailResult {
  /** `'warning'` lets the text through, with a warning. */
  status: "passed" | "failed" | "warning" | (string & {});
  /** Why. The model is told it when its answer is refused. */
  message?: string;
  /** The text to go on with, if the check passed or `onFail` is `'modify'`. */
  modifiedContent?: string;
  details?: unknown;
}
type GuardrailCheck = (content: string) => GuardrailResult | boolean | PromiseLike<GuardrailResult | boolean>;
interface GuardrailOptions {
  name?: string;
  /** The reason given when a failed check has no message. */
  description?: string;
  /** Default: `'block'`. `'modify'` blocks too if the check gives no `modifiedContent`. */
  onFail?: "block" | "warn" | "modify";
  check: GuardrailCheck;
}
/** One check on a prompt or an answer. */
declare class Guardrail {
  #private;
  readonly name: string;
  readonly description: string | undefined;
  readonly onFail: "block" | "warn" | "modify";
  constructor(options: GuardrailOptions);
  /** A result that says neither yes nor no is an error, never a pass. */
  run(content: string): Promise<GuardrailResult>;
}
declare function guardrail(options: GuardrailOptions): Guardrail;
interface GuardrailReport {
  /** An agent would have let the text through. */
  passed: boolean;
  /** The text, as the guardrails left it. */
  content: string;
  results: {
    name: string;
    result: GuardrailResult;
  }[];
}
/** Guardrails that run in the order in which they were added. It may be shared, and added to at any time. */
declare class GuardrailManager {
  #private;
  add(added: Guardrail | GuardrailOptions): this;
  /** Checks a text outside any agent. All of them run, also after one has blocked it. */
  runAll(content: string): Promise<GuardrailReport>;
  list(): Guardrail[];
}
type GuardrailSet = Guardrail | GuardrailManager | GuardrailCheck | readonly GuardrailSet[];
/** A set by itself checks answers. */
type GuardrailsOption = GuardrailSet | {
  input?: GuardrailSet;
  output?: GuardrailSet;
};
/** Says, for a prompt, whether the handoff is offered to the model. */
type HandoffCondition = (prompt: string) => boolean | PromiseLike<boolean>;
interface HandoffOptions {
  /** The tool's name. Default: `transfer_to_<agent's name>`. */
  name?: string;
  /** Tells the model when to hand off. Default: the agent's instructions. */
  description?: string;
  condition?: HandoffCondition;
}
declare const handoffFilters: {
  topic(topics: string | readonly string[]): HandoffCondition;
};
/** US dollars for a million tokens. */
interface Price {
  input: number;
  output: number;
  /** Input that is read from the provider's cache. As `input` unless set. */
  cachedInput?: number;
  /** Input that is written to it. As `input` unless set. */
  cacheWrite?: number;
  /** Input that is written to it for an hour. As `cacheWrite` unless set. */
  cacheWrite1h?: number;
  /** US dollars for a thousand of the provider's web searches. Its list price unless set. */
  search?: number;
  /** For a reply that came in a batch. */
  batch?: Omit<Price, "batch" | "search">;
}
/** One price, or one for each model by name. */
type Prices = Price | Record<string, Price>;
interface RunOptions {
  /** Cancels the call: requests in flight are dropped. */
  signal?: AbortSignal;
}
/** Your own source of vectors. All must come from one model. */
interface EmbeddingProvider {
  embed(text: string): ArrayLike<number> | PromiseLike<ArrayLike<number>>;
  /** Used for several texts, when it is there. One vector for each, in order. */
  embedBatch?(texts: string[]): ArrayLike<number>[] | PromiseLike<ArrayLike<number>[]>;
}
interface EmbeddingModel extends Pick<LlmConfig, "baseUrl" | "apiKey" | "headers" | "timeout"> {
  model: string;
}
/** The `model` is `text-embedding-3-small` by default. Its key and URL are found as an agent's are. */
interface EmbedOptions extends Partial<EmbeddingModel>, RunOptions {}
interface EmbeddingOptions$1 {
  /** A model such as `openai/text-embedding-3-small`. Its key and URL are found as an agent's are. */
  embeddings?: string | EmbeddingModel;
  embeddingProvider?: EmbeddingProvider;
}
interface StoreOptions extends EmbeddingOptions$1 {
  /** A SQLite file, made if it is missing. Without one, everything is gone when the process ends. */
  path?: string;
}
/** Kept as JSON. */
type Metadata = Record<string, unknown>;
/** Hits may be text, or objects that hold it as `content`, `entry.content` or `document.content`. */
interface Searchable {
  search(query: string, limit: number): readonly unknown[] | PromiseLike<readonly unknown[]>;
}
/** Anything that can stand in for `Memory`. */
interface MemoryStore extends Searchable {
  add(content: string, role: string, metadata: Record<string, unknown>): unknown;
  /** A store that holds one session's entries and no others. A call with a `sessionId` needs it. */
  forSession?(sessionId: string): MemoryStore;
}
/** Text, a file or a folder if it starts with `./`, or anything that can be searched. */
type Knowledge = string | readonly string[] | Searchable;
/** Makes a store for one task. */
interface MemoryConfig {
  /** A SQLite file. Default: in the process. */
  storage?: {
    path?: string;
  };
  /** Keeps this user's entries apart from others' in the same file. */
  user_id?: string;
}
interface RecallOptions {
  /** Recalled into the prompt, and accepted answers are written back. `true` makes a new `Memory`. */
  memory?: MemoryStore | boolean;
  /** Fail when memory does, instead of warning. */
  failOnMemoryError?: boolean;
  /** What matches is put into the prompt. Text of up to 8 KB goes in whole. */
  knowledge?: Knowledge;
}
/** One side of a stored turn. */
interface SessionMessage {
  role: "user" | "assistant";
  content: string;
  /** The `runId` of the agent that stored it. */
  runId?: string;
  /** Milliseconds since 1970. */
  createdAt?: number;
}
/** Where an agent keeps its conversations. `db()` makes one, or write your own. */
interface DbAdapter {
  /** The session's last `limit` messages, or all of them, oldest first. */
  getMessages(sessionId: string, limit?: number): SessionMessage[] | PromiseLike<SessionMessage[]>;
  /** Adds `messages` to the end of the session: all of them, or none. */
  saveMessages(sessionId: string, messages: SessionMessage[]): unknown;
  deleteMessages(sessionId: string): unknown;
}
interface SessionOptions {
  /** Keeps the conversation across restarts, and shares it with agents that have the same `sessionId`. */
  db?: DbAdapter;
  /** Names the conversation. Default: a new UUID. */
  sessionId?: string;
  /** Stored with each message, and given to tools. Default: a new UUID. */
  runId?: string;
  /** Read the stored conversation before answering. Default: true. */
  autoRestore?: boolean;
  /** Store each turn of `chat()`. With `false` the agent never changes the database. Default: true. */
  autoPersist?: boolean;
  /** How many of the newest stored messages are read. Default: 100. */
  historyLimit?: number;
  /** How many idle sessions of its callers the agent holds in the process. Default: 10,000. */
  maxSessions?: number;
  /** The most tokens of history that a request carries. Default: as many as the model takes. */
  maxHistoryTokens?: number;
  /** Have the model sum up the turns that no longer fit, and send that in their place. Default: false. */
  summarizeHistory?: boolean;
}
interface PrintOptions {
  /** Print answers to stdout, and a team's progress to stderr. Default: true, unless `PRAISON_VERBOSE` is `false`. */
  verbose?: boolean;
  /** Put a heading above each printed answer. Default: false, unless `PRAISON_PRETTY` is `true`. */
  pretty?: boolean;
}
interface ToolsOptions {
  /** Plain functions, `tool()`s, OpenAI-style definitions, agents or teams. A task's are added to its agent's. */
  tools?: readonly ToolLike[];
  /** Functions by name: those of the definitions in `tools`, and further tools. */
  toolFunctions?: Readonly<Record<string, ToolFunction>>;
  /** Let the model search the web, with its provider's search or your own. A task's replaces its agent's. */
  web?: WebOption;
}
/** An agent's options, but for those that hold other agents. */
interface AgentSettings extends ApproachOptions, LlmConfig, PrintOptions, RecallOptions, SessionOptions, ToolsOptions, Pick<ExecutionOptions, "retries" | "retryDelay"> {
  name?: string;
  /** The system message. In a team, `{previous_result}` in it is filled. */
  instructions?: string;
  /** `role`, `goal` and `backstory` are put before `instructions`. */
  role?: string;
  goal?: string;
  backstory?: string;
  /** Default: the team's, else `OPENAI_MODEL_NAME`, else `PRAISONAI_MODEL`, else `gpt-4o-mini`. */
  llm?: Model;
  /** The models that take over, in this order, when one is down, out of credit or limited for too long. */
  fallback?: readonly Fallback[];
  /** The same settings as on the agent itself, which win. */
  llmConfig?: LlmConfig;
  /** Stream answers on the wire. Default: true. */
  stream?: boolean;
  /** Ask for Markdown, or for plain text. Unset, the model chooses. */
  markdown?: boolean;
  /** Answers are JSON text that fits this. A task's own schema wins. */
  outputSchema?: Schema;
  /** The schema's name at the provider. Default: `response`. */
  outputSchemaName?: string;
  /** Searched for each prompt, beside any `knowledge`. */
  knowledgeBase?: Searchable;
  /** Attempts in all. Default: 3. */
  maxRetries?: number;
  /** The same settings as on the agent itself, which win, and two more. */
  execution?: ExecutionOptions;
  /** Shared by all in the process that use the same endpoint, key and model. Unset, the pace adapts to the server. */
  rateLimit?: RateLimit;
  /** The most turns in one answer that may call tools. Reaching it is an error. Default: 25. */
  maxToolRounds?: number;
  /** Checks on prompts and answers. A refused answer is asked for again, with the reason. */
  guardrails?: GuardrailsOption;
  /** How images are sent. `false` refuses them. Default: `true`. */
  vision?: boolean | ImageDetail | {
    detail?: ImageDetail;
    maxImages?: number;
  };
  /** Answer a repeated request from the cache, in chats and as the default of the agent's tasks. */
  cache?: boolean;
  /** Seconds for which a cached answer holds. Default: until it is the least recently used. */
  cacheTTL?: number;
  /** The most US dollars that this agent may spend in this process, in chats and in teams. */
  maxCostUsd?: number;
  /** In place of the bundled prices, and of those in a team's `budget`. */
  prices?: Prices;
  /** Put prompts, answers and tool arguments in OpenTelemetry spans. Default: false, unless the environment asks. */
  traceContent?: boolean;
}
type ImageDetail = "low" | "high" | "auto";
interface ExecutionOptions {
  /** Milliseconds for one whole request. */
  timeout?: number;
  /** Attempts after the first. Default: 2. */
  retries?: number;
  /** Milliseconds before the second attempt, doubled for each one after it. Default: 0. */
  retryDelay?: number;
  /** The most requests that the agent has in flight. Default: no limit of its own. */
  maxConcurrent?: number;
  /** Awaited before each retry. `attempt` is the one that failed, from 1. */
  onRetry?: (attempt: number, error: PraisonError) => unknown;
}
type ContentPart = {
  type: "text";
  text: string;
} | {
  type: "image";
  url: string;
} | {
  type: "image";
  path: string;
} | {
  type: "image_url";
  image_url: {
    url: string;
  };
} | {
  type: "file";
  url: string;
} | {
  type: "file";
  path: string;
};
interface PromptMessage {
  role: "system" | "user" | "assistant";
  content: string | readonly ContentPart[];
}
/** Text, or messages that end with the user's. */
type Prompt = string | readonly PromptMessage[];
interface ChatOptions extends RunOptions, CallerOptions {
  /** PDFs, images and text files for the last message: paths, URLs or data URLs. */
  attachments?: readonly string[];
  /** With `web`: called with the pages that the answer rests on, before the call ends. */
  onSources?: (sources: WebSource[]) => void;
}
interface StreamOptions extends ChatOptions {
  /** Yield typed events in place of text: text, tool calls and their results, and the usage. */
  events?: boolean;
}
/** What `agent.stream(prompt, { events: true })` yields. */
type AgentStreamEvent = {
  type: "text";
  text: string;
} /** `arguments` is the JSON text that the model wrote. */ | {
  type: "toolCall";
  id: string;
  tool: string;
  arguments: string;
} | {
  type: "toolResult";
  id: string;
  tool: string;
  text: string;
  failed: boolean;
} /** Comes last, and covers the whole call. */ | {
  type: "usage";
  usage: Usage;
};
interface HeldSession extends DbAdapter {
  readonly id: string;
  /** Tools get it as `context`, in a `chat()` that is given the session. */
  readonly metadata: Record<string, unknown>;
}
interface ApprovalOptions {
  /** Tools that run unasked, by name. `*` stands for any text. */
  autoApprove?: readonly string[];
  /** Tools that never run. This wins over `autoApprove`. */
  autoDeny?: readonly string[];
  /** Decides the other calls. Only `true` is a yes. Default: a question at the terminal. */
  handler?: (call: SuggestedCall, options: {
    signal: AbortSignal;
  }) => boolean | Promise<boolean>;
  /** Milliseconds after which no answer is a no. Default: none. */
  timeout?: number;
}
type Approval = boolean | readonly string[] | ApprovalOptions;
interface Spellings {
  /** Another spelling of `llm`. */
  model?: Model;
  /** The models that take over, in this order, when one is down, out of credit or limited for too long. */
  fallback?: readonly Fallback[] | {
    models: readonly Fallback[];
    retries?: number;
  };
  /** Another spelling of `llm` and `fallback`. */
  failover?: {
    primary?: Model;
    fallbacks: readonly Fallback[];
    strategy?: "priority" | "round-robin";
    healthCheck?: boolean;
  };
  /** Ask before a tool runs: every tool, those whose names hold one of these words, or as the options say. */
  approval?: Approval;
  /** A `Session` that holds its conversation, in place of `db` and `sessionId`. Agents may share one. */
  session?: HeldSession;
}
/** Run variables, by name. */
type Variables = Record<string, unknown>;
/** What the options hold under any of these keys. It includes `undefined` unless one is certainly set. */
type Option<O, Keys> = NonNullable<O[keyof O & Keys]> | (true extends SurelySet<O, Keys> ? never : undefined);
type SurelySet<O, Keys> = Keys extends keyof O ? (undefined extends O[Keys] ? false : true) : false;
/** `true`, `false`, or both if the type does not tell. */
type Has<O, Keys> = IsSet<Option<O, Keys>>;
type IsSet<Value> = Value extends undefined | false ? false : true;
type IsList<O> = Has<O, "loopOver" | "inputFile" | "inputFiles" | "groupBy">;
type SchemaOf<O> = Option<O, "outputPydantic" | "outputSchema"> extends infer Own ? Own extends undefined ? Option<O, "outputConfig"> extends infer Config ? Config extends undefined ? undefined : Option<Config, "pydanticModel"> : never : Own : never;
/** The options of a `Task`, a plain object or a string in a team's list. */
type OptionsOf<Listed> = Listed extends string ? {
  description: string;
} : "~task" extends keyof Listed ? Listed extends {
  readonly "~task"?: TaskMark<infer O>;
} ? O : never : Listed;
/** The value of one answer, or of one run of a team. `Plain` is that of a task with neither schema nor team. */
type One<O, Plain, Inner = Option<O, "team">> = Inner extends undefined ? FromSchema<SchemaOf<O>, Plain> : "~team" extends keyof Inner ? Inner extends {
  readonly "~team"?: TeamMark<infer TeamOptions>;
} ? ByStep<TeamOptions> : never : Record<string, unknown>;
type FromSchema<S, Plain> = S extends undefined ? Plain : SchemaOutput<S>;
/** What a step adds to the `parsed` of its team. */
type StepValue<O, List = IsList<O>> = List extends true ? (One<O, string> | undefined)[] : One<O, string>;
type NameOf<O, Key = "name"> = O extends unknown ? Literal<Option<O, Key>> : never;
type Literal<Name> = Name extends string ? ({} extends Record<Name, 1> ? never : Name) : never;
/** Whether later steps may go unreached because of this one. */
type Steers<O> = O extends unknown ? Has<O, "routing" | "condition" | "when" | "nextTasks" | "isStart" | "onError"> | MayStop<Option<O, "handler">> : never;
type MayStop<Handler> = Handler extends ((context: never) => infer Returned) ? Stops<Awaited<Returned>> : false;
type Stops<Returned> = Returned extends string | number | bigint | boolean | null | void ? false : "stopWorkflow" extends keyof Returned ? true : object extends Returned ? true : false;
type Waits = "dependsOn" | "context" | "dependencies" | "asyncExecution" | "async";
/** The places of the steps that every run with a result has reached: all of them, the first, or none. */
type SurePlaces<TeamOptions, Tasks extends readonly unknown[]> = number extends Tasks["length"] ? never : true extends Steers<OptionsOf<Tasks[number]>> ? true extends MayHave<OptionsOf<Tasks[number]>, "isStart"> | MayHave<OptionsOf<Tasks[0]>, "onError" | Waits> | ("parallel" extends Option<TeamOptions, "process"> ? true : false) ? never : "0" : keyof Tasks & `${number}`;
type MayHave<O, Keys> = O extends unknown ? Has<O, Keys> : never;
/** A name counts only if the step can have no other. */
type SureName<O, Name = NameOf<O>> = Name extends unknown ? [O] extends [{
  name: Name;
}] ? Name : never : never;
type SureNames<Tasks, Places> = Places extends keyof Tasks ? SureName<OptionsOf<Tasks[Places]>> : never;
type Unnamed<O> = O extends unknown ? ([NameOf<O>] extends [never] ? true : false) : never;
type ByStep<TeamOptions> = TeamOptions extends {
  tasks: infer Tasks extends readonly unknown[];
} ? Fields$1<OptionsOf<Tasks[number]>, SureNames<Tasks, SurePlaces<TeamOptions, Tasks>>> : Record<string, unknown>;
type Fields$1<Steps, Sure> = Flat<{ [O in Steps as NameOf<O> & Sure & string]: StepValue<O> } & { [O in Steps as Exclude<NameOf<O>, Sure>]?: StepValue<O> } & (true extends Unnamed<Steps> ? Record<string, unknown> : unknown)>;
type Flat<T> = { [Key in keyof T]: T[Key] } & {};
/** An item that failed has no value, or if its work is a team, only that of some steps. */
type Unfinished<O> = (true extends Has<O, "team"> ? Partial<One<O, unknown>> : One<O, unknown>) | undefined;
type Valued<Value, Status> = {
  status: Status;
  parsed: Value;
  readonly pydantic: Value;
};
type Done = "completed" | "degraded";
type WithSteps<O, Entry> = Has<O, "team"> extends true ? {
  steps: Entry[];
} : unknown;
type Single<O, Entry> = Entry & Valued<One<O, unknown>, Done> & WithSteps<O, Entry>;
type Loop$1<O, Entry, Keeps = Option<O, "keepResults">> = Keeps extends false ? Entry & Valued<undefined, Done> & {
  counts: Record<TaskStatus, number>;
  items?: undefined;
} : Omit<Entry, "items"> & Valued<Unfinished<O>[], Done> & {
  items: (Single<O, Entry> | (Entry & Valued<Unfinished<O>, Exclude<TaskStatus, Done>>))[];
};
type ResultFor<O, Entry, List = IsList<O>> = List extends true ? Loop$1<O, Entry> : Single<O, Entry>;
/** `Entry`, with the fields that this task's options give a type. */
type Typed<Listed, Entry> = Listed extends string ? Entry : OptionsOf<Listed> extends infer O ? O extends unknown ? boolean extends IsList<O> & Has<O, "team"> ? Entry : ResultFor<O, Entry> : never : never;
/**
* Each task's type is an optional field under its own name. So one task can be assigned to a variable that began
* with another, and yet a list of tasks is not taken for a list of its first.
*/
type Marks<Steps> = { [O in Steps as O extends unknown ? MarkOf<O> : never]?: Marked<O> } & {
  "~"?: never;
};
type MarkOf<O, Name = NameOf<O>, Text = NameOf<O, "description">> = [Name] extends [never] ? [Text] extends [never] ? "" : Text : Name;
type Marked<O> = unknown extends One<O, unknown> ? unknown : StepValue<O>;
/** Always empty. Its `-?` makes TypeScript compare two marks field by field, and not by their type arguments. */
type ByFields<O> = { [Key in keyof O & "~"]-?: O[Key] };
/** How a `Task` carries the type of its options. */
interface TaskMark<O> {
  marks: Marks<O>;
  byFields: ByFields<O>;
}
/** How a `Team` does. */
interface TeamMark<O> {
  marks: Marks<O extends {
    tasks: readonly (infer Listed)[];
  } ? OptionsOf<Listed> : never>;
  byFields: ByFields<O>;
}
/** A parameter that is checked as `Checked`, misspelt options included, while `Written` is inferred from it. */
type Inferring<Written, Checked> = Checked | ([Written] extends [never] ? Written : never);
/** How one visit to a task ended. */
interface TaskOutput {
  name: string;
  status: TaskStatus;
  /** The answer, or `''` if there is none. With a schema it is the JSON text. */
  raw: string;
  /** The answer's value, when there is a schema. */
  parsed: unknown;
  /** Another name for `parsed`. */
  readonly pydantic: unknown;
  error: PraisonError | undefined;
  /** The agent's name. */
  agent: string | undefined;
  /** The model that answered, if the task or its agent has a `fallback`. */
  model?: string;
  /** In a task with a `cascade`: who gave this row's answer. */
  answeredBy?: AnsweredBy;
  /** With `planning`: the steps, and what came of each. */
  plan?: PlannedStep[];
  /** With `reflection`: each answer that was reviewed, and what the critic said. */
  critiques?: Critique[];
  /** With `web`: the pages that the answer rests on. It is empty if the model did not search. */
  sources?: WebSource[];
  /** The exact prompt that the model was sent. */
  prompt: string | undefined;
  attempts: number;
  cached: boolean;
  /** The result was stored by an earlier call of the same run, and cost nothing now. */
  resumed: boolean;
  /** Why each attempt but the last failed, and why each tool failed that the answer had to do without. */
  faults: readonly string[];
  usage: Usage;
  /** What it cost, which is `usage.usd`. For a loop as a whole, with its items. */
  readonly usd: number | null;
  /** When it began, from the start of the run. */
  startMs: number;
  durationMs: number;
  /** For an item of a loop, or a step of its team: its place in the input, from 0. */
  index?: number;
  /** For a result of a `reduce` with `groupBy`: the group's value, or `null` for the items that have none. */
  group?: string | null;
  /** In an event: this call of a `reduce` is only a step towards its result. */
  partial?: true;
  /** For a loop as a whole: its items. `raw` is then their texts joined, and `parsed` a list. */
  items?: TaskOutput[];
  /** For a task whose work is a team: each visit to its tasks. `raw` is then the last result, and `parsed` all of them by name. */
  steps?: TaskOutput[];
  /** For a loop with `keepResults: false`: how many items ended in each way. `raw` is then its file's path. */
  counts?: ItemCounts;
  /** For such a loop: its first ten failed items, and the first with each other error code. */
  failures?: TaskOutput[];
  /** For a loop as a whole: what its cascade did, or those of its steps, by task. */
  cascades?: Record<string, CascadeReport>;
}
/** The entry of a task that has a result, with `parsed` typed by its schema, its loop and its team. */
type TaskResult<Task> = Typed<Task, TaskOutput>;
/**
* The latest result of a `Task`, of a plain object that the team lists, or of the task with a name.
* @throws {PraisonError} if it has none, or is not one of the team's.
*/
type ResultOf = <Task extends object | string>(task: Task) => TaskResult<Task>;
type ItemCounts = Record<TaskStatus, number>;
/** Something that a paused run waits for a person to decide. */
interface ApprovalRequest {
  /** The key for the decision in `approvals`. It changes if what is asked changes. */
  id: string;
  /** `'input'`: may the task run? `'result'`: may its result be used? `'tool'`: may the tool be called? `'plan'`: may its steps be done? */
  kind: "input" | "result" | "tool" | "plan";
  task: string;
  /** For an item of a loop, or a step of its team. */
  index?: number;
  tool?: string;
  /** The prompt, the result, or as JSON the tool's arguments or the plan. An edit replaces it. */
  text: string;
}
/** Everything that a run did. */
interface RunReport {
  status: RunStatus;
  /** What `start()` resolves to: the text of each visit that ran, and `''` for each that failed. */
  outputs: string[];
  /** Each visit, in an order that does not depend on timing. */
  tasks: TaskOutput[];
  /** The run variables as they ended. */
  variables: Variables;
  usage: Usage;
  /** What this call cost in US dollars, or `null` if the cost of any reply is not known. */
  usd: number | null;
  /** The same by name, for each task that cost anything. */
  usdByTask: Record<string, number | null>;
  /** What all the calls of the run have cost, those that crashed too. */
  totalUsd: number | null;
  /** What each task's `cascade` did, by name, such as `sort` or `tickets.sort`. Absent if none has run. */
  cascades?: Record<string, CascadeReport>;
  /** What a paused run waits for. */
  approvals?: ApprovalRequest[];
  /** A task's latest result, typed by its options. It throws if there is none. */
  resultOf: ResultOf;
  /** The run as one self-contained web page. It holds every prompt and answer. */
  toHTML(): string;
}
/** What `agent.execute()` takes. The team layer adds tasks. */
interface Executable {
  prompt: string;
}
interface AgentOptions extends Omit<AgentSettings, "fallback">, Spellings {
  /** Agents that the model may hand the conversation to. */
  handoffs?: readonly (Agent | Handoff)[];
}
interface Handoff extends HandoffOptions {
  /** Answers in the first agent's place, and sees the conversation so far. */
  agent: Agent;
}
/** Whose history is meant. Default: the agent's own conversation, or within a session's call that session. */
type HistoryOptions = Pick<CallerOptions, "sessionId">;
type ToolListener = (tool: string, input: unknown, context: ToolContext) => void;
declare function handoff(options: Handoff | Agent): Handoff;
/** Instructions and a model. Talk to it directly, or give it tasks in a `Team`. */
declare class Agent {
  #private;
  readonly name: string;
  readonly instructions: string;
  readonly verbose: boolean;
  readonly pretty: boolean;
  constructor(given?: AgentOptions);
  /** Answers `prompt` and adds the turn to the history, which with a `session` is that session's. */
  chat(prompt: Prompt, options?: ChatOptions & {
    session?: HeldSession;
  }): Promise<string>;
  /** Answers `prompt`, by default the instructions. It reads the history but adds nothing to it. */
  start(prompt?: Prompt, options?: ChatOptions): Promise<string>;
  /**
  * Like `start()`, but gives the text as it is written, through tool turns too, and prints nothing.
  * With a `sessionId` it adds its turn to that session, once the answer is whole.
  * Leaving the loop cancels the request. Text cannot be taken back, so a failure after some is thrown, not retried.
  */
  stream(prompt: Prompt, options: StreamOptions & {
    events: true;
  }): AsyncGenerator<AgentStreamEvent, void>;
  stream(prompt: Prompt, options?: StreamOptions & {
    events?: false;
  }): AsyncGenerator<string, void>;
  stream(prompt: Prompt, options?: StreamOptions): AsyncGenerator<string | AgentStreamEvent, void>;
  /** Does a task, after those it depends on. Given text or nothing, it is `start()`. */
  execute(task?: Executable[keyof Executable], options?: RunOptions & CallerOptions): Promise<string>;
  /** Answers `prompt` with a value that fits `schema`. Like a task, it neither reads the history nor adds to it. */
  generate<const S extends Schema>(prompt: string, schema: S, options?: RunOptions & CallerOptions): Promise<SchemaOutput<S>>;
  /** The turns that were last read from `db`, and those that `chat()` has added since, oldest first. */
  getHistory(options?: HistoryOptions): ChatMessage[];
  /** Reads the conversation from `db`, if there is one, and then gives what `getHistory()` does. */
  loadHistory(options?: HistoryOptions): Promise<ChatMessage[]>;
  /** Forgets the history at once, or after a session's turns under way. Resolves when it is deleted from `db` too. */
  clearHistory(options?: HistoryOptions): Promise<void>;
  /** What this agent's own requests have taken in this process, in chats and in teams. */
  getUsage(): Usage & {
    readonly estimatedCostUsd: Usage["usd"];
  };
  /** The latest answer of `chat()`, `start()`, `stream()` or `execute()`. One in a user's session is not kept. */
  getResult(): string | null;
  getInstructions(): string;
  /** The name of its `llm`, or of the model that it would ask outside a team. */
  getModel(): string;
  /** Forgets the answers that `cache` has kept. */
  clearCache(): void;
  /** Calls `listener` as each of its tools starts. What that throws fails the tool. Returns a function that removes it. */
  onToolCall(listener: ToolListener): () => void;
  /** A text's vector, or one for each text, from an embedding model on the agent's own server. */
  embed(text: string, options?: EmbedOptions): Promise<number[]>;
  embed(texts: readonly string[], options?: EmbedOptions): Promise<number[][]>;
  getSessionId(): string;
  getRunId(): string;
}
/** Conversations, by session id. It connects at its first use, and never keeps an idle process alive. */
declare class Database implements DbAdapter {
  #private;
  /** The URL without its user, password and query. */
  readonly location: string;
  /** The session's last `limit` messages, or all of them, oldest first. */
  getMessages(sessionId: string, limit?: number): Promise<SessionMessage[]>;
  /** Adds `messages` to the end of the session: all of them, or none. */
  saveMessages(sessionId: string, messages: SessionMessage[]): Promise<void>;
  deleteMessages(sessionId: string): Promise<void>;
  /** Lets the calls under way end, and releases the file or the connections. Later calls are refused. */
  close(): Promise<void>;
}
/**
* A database for an agent's `db`: `sqlite:./chats.db`, `memory:`, `postgres://…` (needs the package `pg`)
* or `redis://…` (needs `ioredis`). With no argument, it is `memory:`.
*/
declare function db(...url: [url: string] | []): Database;
/** What `team.start()` rejects with. Its `code` and `cause` are the first failure's. */
declare class TeamError extends PraisonError {
  override name: string;
  /** Everything that finished. */
  readonly report: RunReport;
  /** `what` says where `cause` struck. */
  constructor(what: string, cause: PraisonError, report: RunReport);
}
/** A returned object is read as this only if all its keys are these. Any other is the output, as JSON. */
interface HandlerControl {
  /** Anything but a string is encoded as JSON. */
  output?: unknown;
  /** Merged into the run's variables, for later `{{slots}}`. */
  variables?: Variables;
  /** Starts nothing after this task. */
  stopWorkflow?: boolean;
  /** `false` fails the task. */
  success?: boolean;
  /** Why it failed. */
  error?: unknown;
}
type HandlerResult = HandlerControl | object | string | number | bigint | boolean | null | undefined | void;
/** What the steps of one run share. */
interface StepContext {
  /** A run variable, or else the output of the step with this name. `Value` is not checked. */
  get<Value = unknown>(key: string): Value;
  set(key: string, value: unknown): void;
  /** The run's variables. */
  metadata: Variables;
  /** Fires when the run is cancelled. */
  readonly signal: AbortSignal;
}
/** The step form of a handler. In a team, its input is the previous result, or the prompt if there is none. */
type StepFunction<Input = string, Output = unknown> = (input: Input, context: StepContext) => Output | PromiseLike<Output>;
interface LoopOptions {
  /** The run variable that holds an array, or an iterable such as a generator, a stream or a cursor. The task runs once for each item. */
  loopOver?: string;
  /** A CSV, TSV, JSON, JSON Lines or text file, gzipped or not, or an `.xlsx`, `.xls` or `.ods` workbook. The task runs once for each row. Variables in the path are filled. */
  inputFile?: string;
  /** A glob, or several. The task runs once for each file, and has `{{path}}`, `{{name}}` and `{{content}}`. */
  inputFiles?: string | readonly string[];
  /** The slot that stands for the item. Default: `item`. */
  loopVar?: string;
  /** Run only the first so many items. A later run with the same `runId` reuses them. */
  limit?: number;
  /** Run only so many items, drawn at random from the whole input, and the same each time. A later run with the same `runId` reuses them. */
  sample?: number;
  /** `false` leaves the items' results out of memory and the report. Needs `outputFile`. */
  keepResults?: boolean;
  /** The most items that run at once. Default: the team's if it sets one, or else as many as the provider takes, from 16. */
  concurrency?: number;
  /** Milliseconds for which a loop probes a server that is down before it stops. Default: 30 minutes, or 5 s if it has never answered. */
  outageTimeout?: number;
  /** Whether the file has a header row. Default: worked out from the columns that the task names. */
  header?: boolean;
  /** The file's separator, when it cannot be told. */
  separator?: string;
  /** The file's encoding, such as `windows-1252`, when it cannot be told. */
  encoding?: string;
  /** The workbook's sheet, by its name or its number from 1. Needed only if several hold data. */
  sheet?: string | number;
}
interface OutputOptions {
  /** Where the result is written. A loop writes `.csv` or `.jsonl`, a row for each item. Variables in the path are filled. */
  outputFile?: string;
  /** Replace an `outputFile` that this run did not write. An input file is never replaced. */
  overwrite?: boolean;
}
interface CascadeOptions {
  /** The share of all rows that must have the model's own answer, with 95% confidence. Default: 0.95. */
  agreement?: number;
  /** Decides which rows are asked about. Default: 0. */
  seed?: number;
}
/** A task's options, but for those that refer to tasks. */
interface TaskSettings extends ApproachOptions, LoopOptions, OutputOptions, RecallOptions, ToolsOptions, ModelTuning {
  /** Default: `task_1`, `task_2` and so on, by place in the team. */
  name?: string;
  /** What to do. The prompt begins with it, its `{{slots}}` filled. */
  description?: string;
  /** The form that the result should take. */
  expectedOutput?: string;
  /** Another spelling of `expectedOutput`. */
  expected_output?: string;
  /** Default: the team's member at the same place, or its last. */
  agent?: Agent;
  /** Builds an agent named `<name>Agent` when `agent` is not set. */
  agentConfig?: AgentOptions;
  /** In place of the agent's. */
  fallback?: readonly Fallback[];
  /** A handler in step form. */
  execute?: StepFunction;
  /** Called with the result, after the `onTaskComplete` hooks. */
  callback?: (output: TaskOutput) => unknown;
  /** Run after the agent's own. A refused answer is asked for again, with the reason. */
  guardrails?: GuardrailsOption;
  /** Another spelling of `guardrails`. */
  guardrail?: GuardrailsOption;
  /** Pause the run until a person approves this task's input, or with `'result'` its result. Needs a `runId`. */
  needsApproval?: boolean | "input" | "result";
  /** Change it to make a resumed run do this task again, when something that its source text does not show has changed. */
  version?: string | number;
  /** Show every earlier result, not only the latest. */
  retainFullContext?: boolean;
  /** URLs, data URLs or paths of files. Slots in them are filled. */
  images?: readonly string[];
  /** PDFs, images and text files, given as `images` are. */
  attachments?: readonly string[];
  /** The answer must be JSON that fits this. Its value is reported as `parsed`. */
  outputPydantic?: Schema;
  /** Another spelling of `outputPydantic`. */
  outputSchema?: Schema;
  /** Another place for `outputPydantic`. */
  outputConfig?: {
    pydanticModel?: Schema;
  };
  /** Start together with the neighbouring tasks that also set it. */
  asyncExecution?: boolean;
  /** Another spelling of `asyncExecution`. */
  async?: boolean;
  /**
  * For a loop, or a step of a row's team, whose answer is one of a fixed set: learn from the model's answers,
  * and ask it only about the rows that need it.
  */
  cascade?: boolean | CascadeOptions;
  /** Answer a repeated request from the agent's cache. */
  caching?: boolean;
  /** Run again when reached a second time. */
  rerun?: boolean;
  /** Another place for `rerun`. */
  execution?: {
    rerun?: boolean;
  };
  /** Attempts in all. Default: the agent's (3), or 1 for a handler. */
  maxRetries?: number;
  /** Seconds before the second attempt, doubled for each one after it, up to 300. */
  retryDelay?: number;
  /** Run even if a dependency failed, and end `degraded`. */
  skipOnFailure?: boolean;
  /**
  * `'continue'`: its failure does not fail the run. `'stop'`: nothing starts after it. Default: `'fail'`.
  * As on a flow's step, `'skip'` is `'continue'`, and `'retry'` is `'fail'` with three attempts for a handler too.
  */
  onError?: "fail" | "continue" | "stop" | "skip" | "retry";
  /** A task with a table is a decision, and one with a list or a file a loop, whether or not this says so. */
  taskType?: "task" | "decision" | "loop";
  config?: {
    memory_config?: MemoryConfig;
  };
}
/** A task of the same team: the `Task`, the plain object that was listed, or its name. */
type TaskReference = Task | TaskOptions | string;
interface TaskOptions extends TaskSettings, RoutingOptions {
  /** Tasks that must end first, and whose results this one is shown. */
  dependsOn?: readonly TaskReference[];
  /** Another spelling of `dependsOn`. */
  context?: readonly TaskReference[];
  /** Another spelling of `dependsOn`. */
  dependencies?: readonly TaskReference[];
  /** A loop of the same team. The model is shown all its results, in as many calls as they need. */
  reduce?: TaskReference;
  /** With `reduce`: a field of those results, or else a column of the loop's input. Each value gets a result. */
  groupBy?: string;
  /** With `reduce`: about how long each prompt may be. Default: 8,000. */
  maxInputTokens?: number;
  /** Runs instead of the model. */
  handler?: Handler;
  /** Runs instead of the model: once, or in a loop once for each item. */
  team?: RunnableTeam;
  hooks?: Hooks;
}
/** A `Team`. */
interface RunnableTeam {
  readonly tasks: readonly Task[];
  toMermaid(): string;
}
/** One task or several, which all run. `'exit'` ends the path, as does `[]` anywhere but in `nextTasks`. */
type Targets = TaskReference | readonly TaskReference[];
/** Where each decision leads. The key `default` is taken when no other matches. */
type RoutingTable = Readonly<Record<string, Targets | undefined>>;
interface RoutingOptions {
  /** The walk begins here. Default: at the first task. */
  isStart?: boolean;
  /** What runs after this task, unless its table or its `when` decides. `[]` is the default: it falls through. */
  nextTasks?: Targets;
  /** Routes by the answer, or by its JSON field `decision`. */
  routing?: RoutingTable;
  /** Another spelling of `routing`. A function is for a flow's step, which is skipped unless it holds. */
  condition?: RoutingTable | ((context: StepContext) => unknown);
  /** A condition such as `{{score}} >= 80`, judged after this task. */
  when?: string;
  thenTask?: Targets;
  elseTask?: Targets;
}
/** A function that runs instead of the model. */
type Handler<Item = unknown> = {
  handle(context: HandlerContext<Item>): HandlerResult | PromiseLike<HandlerResult>;
}["handle"];
/** What a handler is given. `Item` is your word for what its loop runs over, and is not checked. */
interface HandlerContext<Item = unknown> {
  /** The prompt that this task would have sent the model. */
  input: string;
  /** The output of the task before this one, unless that failed. */
  previousResult: string | undefined;
  /** This task's name. */
  currentStep: string;
  /** The run's variables, including those that earlier handlers published. */
  variables: Variables;
  task: Task;
  /** Fires when the run is cancelled. */
  signal: AbortSignal;
  /** The results so far, by task name. */
  results: Record<string, TaskOutput>;
  /** One of `results`, typed by its task's options. It throws if there is none. */
  resultOf: ResultOf;
  /** In a loop, or in a team that runs for its items: the list's item, or the file's row. */
  item: Item;
  /** In a loop: the item's place, from 0. */
  index?: number;
  /** In a run with a `runId`: the same whenever this work is repeated, as after a crash, whatever the earlier results are. */
  idempotencyKey?: string;
  /** The run's `sessionId`, if it was given one. */
  sessionId?: string;
  /** The run's `context`, if it was given one. */
  context?: unknown;
}
/** Hooks are awaited. One that throws gives a warning and does not fail the task. */
interface Hooks {
  /** `index` is the task's place in the team. */
  onTaskStart?: (task: Task, index: number) => unknown;
  /** Fires for results, not for failures. */
  onTaskComplete?: (task: Task, output: TaskOutput) => unknown;
}
interface Executable {
  task: Task | TaskOptions;
}
/** A task gives back each option as it was set. `execute` is the method. */
interface Task<Options extends TaskOptions = TaskOptions> extends Readonly<Omit<TaskOptions, "name" | "description" | "expectedOutput" | "agent" | "execute">> {
  /** Only a type, from which `resultOf()` has its own. */
  readonly "~task"?: TaskMark<Options>;
}
/** One piece of work, for a model or a handler. A team also takes a string or a plain object in its place. */
declare class Task<const Options extends TaskOptions = TaskOptions> {
  #private;
  /** Its own, or the one that its team gave it. */
  name: string;
  readonly description: string;
  readonly expectedOutput: string;
  /** In the latest run. `'pending'` until that reaches and ends it. */
  status: TaskStatus | "pending";
  constructor(options: Inferring<Options, TaskOptions> | string);
  /** The agent that it names, or the one built from its `agentConfig`. */
  get agent(): Agent | undefined;
  /** Its text in the latest run. */
  get result(): string | undefined;
  /**
  * Runs this task by itself, after any of its `context` tasks that have no result yet.
  * @throws {PraisonError} if it fails, and the signal's reason if it is cancelled.
  */
  execute(options?: RunOptions & CallerOptions): Promise<TaskOutput & {
    output: string;
  }>;
}
/** Where a step is in its flow. */
interface StepPlace {
  stepName: string;
  /** From 0. */
  stepIndex: number;
  totalSteps: number;
  input: unknown;
  /** The outputs so far, by step. */
  previousResults: Record<string, unknown>;
}
/** Each is awaited. A step's fire for every attempt, and not for a step that its condition skips. */
interface WorkflowHooksConfig {
  onWorkflowStart?: (workflow: {
    name: string;
  }, input: unknown) => unknown;
  onWorkflowComplete?: (workflow: {
    name: string;
  }, output: unknown) => unknown;
  onWorkflowError?: (workflow: {
    name: string;
  }, error: Error) => unknown;
  onStepStart?: (stepName: string, context: StepPlace) => unknown;
  onStepComplete?: (stepName: string, output: unknown, context: StepPlace) => unknown;
  onStepError?: (stepName: string, error: Error, context: StepPlace) => unknown;
}
interface StepOptions<Input = string, Output = unknown> {
  /** Unique within the flow. `context.get(name)` gives the step's output. */
  name: string;
  execute: StepFunction<Input, Output>;
  /** The step is skipped unless this gives a truthy value. */
  condition?: (context: StepContext) => unknown;
  /** After its last attempt fails, `'skip'` goes on without it, and the others end the run. Default: `'fail'`. */
  onError?: "fail" | "skip" | "retry";
  /** Attempts after the first. Default: 0, or 2 with `onError: 'retry'`. */
  maxRetries?: number;
  /** Milliseconds before the first retry, doubled for each one after it. Default: 0. */
  retryDelay?: number;
}
interface FlowRunOptions extends RunOptions {
  /** What `context.metadata` starts with, as a shallow copy. */
  metadata?: Variables;
}
/** How one step ended. */
interface StepResult {
  stepName: string;
  /** `'skipped'` is for a condition that did not hold. */
  status: "completed" | "skipped" | "failed";
  output: unknown;
  /** What the step threw. */
  error: unknown;
  attempts: number;
  /** In milliseconds. */
  duration: number;
}
interface FlowResult<Output = unknown> {
  /** That of the last step that completed, or `undefined` if none did. */
  output: Output;
  results: StepResult[];
  context: StepContext;
}
/** Where the flow does not know a value's type, the step's own annotation gives it. */
type Known<Value, Annotated> = unknown extends Value ? Annotated : Value;
/** Runs steps in order, and gives each the output of the one before. `Next` is what a further step would get. */
declare class AgentFlow<Input = unknown, Output = unknown, Next = Input> {
  #private;
  readonly name: string;
  constructor(given?: string | {
    name?: string;
    hooks?: WorkflowHooksConfig;
  });
  /** Adds a function as the next step. */
  step<Out, In = string>(name: string, execute: StepFunction<Known<Next, In>, Out>): AgentFlow<Input, Out, Out>;
  /** Adds a step that either gives an output or ends the run. */
  addStep<Out, In = string>(step: StepOptions<Known<Next, In>, Out> & {
    condition?: undefined;
    onError?: "fail" | "retry";
  }): AgentFlow<Input, Out, Out>;
  /** Adds a step that may be passed over. The step after it then gets the same input. */
  addStep<Out, In = string>(step: StepOptions<Known<Next, In>, Out>): AgentFlow<Input, Output | Out, Next | Out>;
  /** Adds a `Task` in step shape. Its `maxRetries` and `retryDelay` count as a step's do. */
  addStep(task: Task): AgentFlow<Input, unknown, unknown>;
  /** Adds a step, named after `agent`, that sends it `task` and the input. It uses no chat history. */
  agent(agent: Agent, task?: string): AgentFlow<Input, string, string>;
  /**
  * @throws {FlowError} if a step without `onError: 'skip'` fails.
  * @throws the signal's reason, if the run is cancelled.
  */
  run(input?: Input, options?: FlowRunOptions): Promise<FlowResult<Output>>;
}
interface ObjectRequest<Value = unknown> extends RunOptions, Pick<LlmConfig, "temperature" | "maxTokens"> {
  /** They end with the user's. */
  messages: readonly PromptMessage[];
  schema: StandardSchema<Value> | JsonSchema;
}
interface Backend {
  provider: {
    /** Asks for a value that fits `schema`, and asks again if it does not. */generateObject<Value = unknown>(request: ObjectRequest<Value>): Promise<{
      object: Value;
    }>;
  };
}
/** Gives direct access to a model, named as in an agent's `llm`. */
declare function resolveBackend(llm: Model, settings?: LlmConfig): Promise<Backend>;
/** A flow or a loop that broke off. */
declare class FlowError<Result = unknown> extends PraisonError {
  override name: string;
  /** What had finished: a flow's step results, a loop's rounds, or the answers to its items. */
  readonly results: Result[];
  constructor(code: ErrorCode, message: string, results: Result[], options?: ErrorDetails);
}
interface ItemLoopOptions<Item = unknown> extends Pick<LoopOptions, "separator" | "encoding"> {
  /** The key, in the object given to `run()`, that holds the list. */
  over?: string;
  /** A table whose first row names its columns. Each further row is an item. */
  fromCsv?: string;
  /** A file with an item on each line. */
  fromFile?: string;
  /** The most items to do. If there are more, the run then ends in a `MAX_STEPS` error. Default: no limit. */
  maxIterations?: number;
  /** Go on after an item fails, and list it in `errors`. Default: reject at the first failure. */
  continueOnError?: boolean;
  /** The most items that run at once. Default: 1. */
  concurrency?: number;
  /** Called before each item. If it throws, that is a warning. */
  onIteration?: (item: Item, index: number, total: number) => unknown;
  /** Called when an item has failed. If it throws, that is a warning. */
  onError?: (error: PraisonError, item: Item, index: number) => unknown;
}
/** The answers in the order of their items, with `''` for an item that failed. */
type LoopResults<Item = unknown> = string[] & {
  /** Only the answers of the items that succeeded. */readonly results: string[];
  readonly errors: {
    index: number;
    item: Item;
    error: PraisonError;
  }[];
};
/** Gives an agent each item of a list or a file as its prompt. It uses no chat history. */
declare class Loop<Item = unknown> {
  #private;
  constructor(agent: Agent, options: ItemLoopOptions<Item>);
  /** @throws {FlowError} if the loop ends with items left undone, or one fails without `continueOnError`. */
  run(variables?: object, options?: RunOptions): Promise<LoopResults<Item>>;
}
/** Judged after each round. `iteration` counts from 0. */
type LoopCondition<Result> = (result: Result, iteration: number) => unknown;
interface WhileOptions<Result> extends RunOptions {
  /** Another round follows for as long as this holds. */
  while: LoopCondition<Result>;
  /** The most rounds. Wanting one more is a `MAX_STEPS` error. Default: no limit. */
  maxIterations?: number;
}
interface UntilOptions<Result> extends FlowRunOptions {
  /** The loop ends when this holds. */
  until: LoopCondition<Result>;
  /** The most rounds. Wanting one more is a `MAX_STEPS` error. Default: no limit. */
  maxIterations?: number;
}
/** What the rounds of an `until` loop share. */
interface LoopContext extends StepContext {
  /** From 0. */
  iteration: number;
  /** The result of the round before. */
  previous: unknown;
}
/** Makes a loop that gives `agent` each item of a list or a file. Start it with `run()`. */
declare function loop<Item = unknown>(agent: Agent, options: ItemLoopOptions<Item>): Loop<Item>;
/** Repeats `round` for as long as the condition holds, and gives every result. A number is the most rounds. */
declare function loop<Result>(round: (iteration: number) => Result | PromiseLike<Result>, goesOn: LoopCondition<Result>, options?: number | (RunOptions & {
  maxIterations?: never;
})): Promise<Result[]>;
/** With the option `maxIterations`, repeats `round` until the condition holds, and gives the last result. */
declare function loop<Result>(round: (context: LoopContext) => Result | PromiseLike<Result>, isDone: (result: Result) => unknown, options: FlowRunOptions & {
  maxIterations: number | undefined;
}): Promise<Result>;
/** Repeats `round` for as long as `while` holds, and gives every result. */
declare function loop<Result>(round: (iteration: number) => Result | PromiseLike<Result>, options: WhileOptions<Result>): Promise<Result[]>;
/** Repeats `round` until `until` holds, and gives the last result. */
declare function loop<Result>(round: (context: LoopContext) => Result | PromiseLike<Result>, options: UntilOptions<Result>): Promise<Result>;
/** Work that can pass `signal` on to what it awaits. */
type Job<Result = unknown> = (context: {
  signal: AbortSignal;
}) => Result;
/** Runs all the functions at once. When all have ended, it gives their values in order, or the first one's error. */
declare function parallel<const Jobs extends readonly Job[]>(jobs: Jobs, options?: RunOptions): Promise<{ -readonly [At in keyof Jobs]: Awaited<ReturnType<Jobs[At]>> }>;
interface Branch<Result = unknown> {
  /** The branch is taken if this gives a truthy value. */
  condition: () => unknown;
  execute: Job<Result | PromiseLike<Result>>;
}
/** Runs the first branch whose condition holds, or else `fallback`. */
declare function route<Result>(branches: readonly Branch<Result>[], fallback: Job<Result | PromiseLike<Result>>, options?: RunOptions): Promise<Result>;
/** Runs the first branch whose condition holds. If none does, it gives `undefined`. */
declare function route<Result>(branches: readonly Branch<Result>[], fallback?: Job<Result | PromiseLike<Result>>, options?: RunOptions): Promise<Result | undefined>;
/** What a `RouterAgent`'s conditions are told beside the request. No model sees it. */
interface RouteContext {
  history?: readonly string[];
  metadata?: Record<string, unknown>;
}
/** It holds if it gives or resolves to a truthy value. */
type RouteCondition = (input: string, context?: RouteContext) => unknown;
interface RouteConditions {
  /** Any of them, anywhere in the request, without regard to case. */
  keywords(words: readonly string[]): RouteCondition;
  pattern(pattern: RegExp): RouteCondition;
  metadata(key: string, value: unknown): RouteCondition;
  always(): RouteCondition;
  and(...conditions: RouteCondition[]): RouteCondition;
  or(...conditions: RouteCondition[]): RouteCondition;
}
declare const routeConditions: RouteConditions;
/** It matches if a keyword or its pattern does, or its condition holds. */
interface Route {
  agent: Agent;
  /** Looked for anywhere in the input, without regard to case. */
  keywords?: readonly string[];
  pattern?: RegExp;
  condition?: (input: string) => unknown;
  /** Lower is tried first. Routes without one come last, as listed. */
  priority?: number;
}
interface RouterOptions {
  routes?: readonly Route[];
  /** When no route matches, the model of the first of these picks one by name and instructions. */
  agents?: readonly Agent[];
  /** Gets what nothing else fits. Without one, that is an error. */
  defaultAgent?: Agent;
}
/** Routes by name, which are tried as listed. */
type NamedRoutes = Record<string, Route | Agent> & Pick<RouterOptions, "defaultAgent">;
/** Hands each request to one of several agents. */
declare class Router {
  #private;
  constructor(given: RouterOptions | NamedRoutes);
  /** Resolves to the answer of the agent that `input` is routed to. It uses no chat history. */
  route(input: string, options?: RunOptions): Promise<string>;
  /** Like `route()`, but as a turn of that agent's `chat()`. */
  chat(input: string, options?: Parameters<Agent["chat"]>[1]): Promise<string>;
}
type ToolResult<Output = unknown> = {
  success: true;
  output: Output;
  error?: undefined;
} | {
  success: false;
  output?: undefined;
  error: string;
};
/** A tool that is written as a class. */
declare abstract class BaseTool<Input = Record<string, unknown>, Output = unknown> {
  abstract name: string;
  abstract description: string;
  /** A model's arguments are checked against it. Those of your own calls are not. */
  parameters?: Schema;
  abstract run(input: Input, context?: ToolContext): Output | Promise<Output>;
  /** `run` itself and no wrapper, so that a resumed run sees an edit to its source. */
  get execute(): this["run"];
  /** Like `run()`, but what that throws is in the result. */
  safeRun(input: Input): Promise<ToolResult<Output>>;
  getSchema(): ToolDefinition;
  validate(): true;
}
declare class ToolValidationError extends PraisonError {
  override name: string;
  constructor(message: string);
}
/** @throws {ToolValidationError} if an agent would refuse the tool. */
declare function validateTool(tool: unknown): true;
interface ChunkingOptions {
  /** The most characters in a chunk, with any strategy. Default: 500. */
  chunkSize?: number;
  /** The characters that are repeated after a cut that was made for size. Default: a tenth of `chunkSize`. */
  overlap?: number;
  /** What `chunk()` does. Default: `'size'`. */
  strategy?: "size" | "sentence" | "paragraph" | "semantic";
}
interface Chunk {
  content: string;
  index: number;
  /** Where it is in the text, as `slice()` counts. */
  startOffset: number;
  endOffset: number;
}
/** Cuts a text into pieces. */
declare class Chunking {
  #private;
  constructor(options?: ChunkingOptions);
  chunk(whole: string): Chunk[];
  chunkBySize(whole: string): Chunk[];
  chunkBySentence(whole: string): Chunk[];
  chunkByParagraph(whole: string): Chunk[];
  /** By Markdown's headings. No model is asked. */
  chunkBySemantic(whole: string): Chunk[];
  /** Joins each chunk of under `minSize` characters to the next. The result may be longer than `chunkSize`. */
  mergeSmallChunks(chunks: readonly Chunk[], minSize: number): Chunk[];
}
declare function createChunking(options?: ChunkingOptions): Chunking;
interface ContextBudgeterOptions {
  /** Default: 8000. */
  totalBudget?: number;
  /** Kept back for the answer. Default: 0. */
  responseReserve?: number;
  /** Who gets less when too much is asked for: the lowest priority, all alike, or with `'fixed'` the latest. Default: `'priority'`. */
  strategy?: "priority" | "proportional" | "fixed";
}
interface Allocation {
  readonly id: string;
  readonly name: string;
  readonly priority: number;
  readonly requested: number;
  /** Its share. A later allocation can shrink it, but never below `used`. */
  tokens: number;
  used: number;
}
/** Shares out a number of tokens among the parts of a prompt. */
declare class ContextBudgeter {
  #private;
  constructor(options?: ContextBudgeterOptions);
  allocate(source: string, tokens: number, priority?: number): Allocation;
  /** Takes tokens from an allocation. If it has too few it takes none, and gives `false`. */
  use(id: string, tokens: number): boolean;
  /** What is neither reserved nor allocated. */
  getAvailable(): number;
  getStats(): Record<"total" | "reserved" | "allocated" | "used" | "available", number>;
}
declare function createContextBudgeter(options?: ContextBudgeterOptions): ContextBudgeter;
interface ContextItem {
  id: string;
  content: string;
  /** From 0 to 1. The lowest is dropped first. Default: 0.5. */
  priority: number;
  /** Your own label. */
  type?: string;
  /** In milliseconds. Default: when it was added. */
  timestamp: number;
}
type NewContextItem = Pick<ContextItem, "content"> & Partial<ContextItem>;
interface ContextManagerOptions {
  /** The most that `build()` gives. Default: 4000. */
  maxTokens?: number;
  /** Characters in a token. Default: 4. */
  tokenRatio?: number;
  /** `build()` leaves out items below this. Default: 0. */
  minPriority?: number;
}
/** Pieces of text, of which it joins the most important that fit. */
declare class ContextManager {
  #private;
  constructor(options?: ContextManagerOptions);
  /** Adds an item, in place of any with its id. */
  add(given: NewContextItem): ContextItem;
  getItems(): ContextItem[];
  /** An estimate for all the items, whether or not they fit. */
  getTokenCount(): number;
  /** Whole items, in the order in which they were added. */
  build(): string;
  clear(): void;
}
declare function createContextManager(options?: ContextManagerOptions): ContextManager;
type OptimizerStrategy = "truncate-old" | "truncate-low-priority" | "deduplicate" | "compress" | "summarize";
interface ContextOptimizerOptions {
  /** Default: 4000. */
  targetTokens?: number;
  /** Applied in turn until the items fit. Default: `['deduplicate', 'truncate-low-priority']`. */
  strategies?: readonly OptimizerStrategy[];
  /** Characters in a token. Default: 4. */
  tokenRatio?: number;
  /** Writes the summary, for `'summarize'`. */
  llm?: Model;
  llmConfig?: LlmConfig;
}
interface Optimization {
  optimized: ContextItem[];
  removed: ContextItem[];
  tokensSaved: number;
  /** The last one that was applied. */
  strategy: OptimizerStrategy | "none";
  /** False if the strategies did not reach the target. */
  fits: boolean;
}
/** Shortens a list of items to a number of tokens. */
declare class ContextOptimizer {
  #private;
  constructor(options?: ContextOptimizerOptions);
  optimize(given: readonly NewContextItem[], options?: RunOptions): Promise<Optimization>;
}
declare function createContextOptimizer(options?: ContextOptimizerOptions): ContextOptimizer;
interface EmbeddingOptions extends EmbedOptions {
  /** The engine makes the request in any case. */
  backend?: "auto" | "native" | "ai-sdk";
}
interface EmbeddingBatchResult {
  embeddings: number[][];
  /** Absent if the server gave no count. */
  usage?: {
    tokens: number;
  };
}
interface EmbeddingResult extends Pick<EmbeddingBatchResult, "usage"> {
  embedding: number[];
}
declare function embed(text: string, options?: EmbeddingOptions): Promise<EmbeddingResult>;
/** One vector for each text, in order, in as many requests as it takes. */
declare function embedMany(texts: readonly string[], options?: EmbeddingOptions): Promise<EmbeddingBatchResult>;
/** For the `embeddingProvider` of a `Memory` or a `KnowledgeBase`. */
declare function createEmbeddingProvider(options?: EmbeddingOptions): {
  embed(text: string): Promise<number[]>;
  embedBatch(texts: string[]): Promise<number[][]>;
};
/** From -1 to 1, and 0 if a vector is all zeros. */
declare function cosineSimilarity(a: ArrayLike<number>, b: ArrayLike<number>): number;
declare function euclideanDistance(a: ArrayLike<number>, b: ArrayLike<number>): number;
interface EvalRecord {
  id: string;
  name: string;
  passed: boolean;
  /** From 0 to 1. Default: 1 for a pass, else 0. */
  score: number;
  /** In milliseconds. */
  duration?: number;
  timestamp: number;
  category?: string;
  input?: string;
  output?: string;
  expected?: string;
  error?: string;
}
type NewEvalRecord = Pick<EvalRecord, "name" | "passed"> & Partial<EvalRecord>;
type EvalTotals = Record<"totalTests" | "passedTests" | "failedTests" | "passRate" | "avgScore" | "avgDuration", number>;
/** A log of tests' results, with their totals. */
declare class EvalResults {
  #private;
  /** Adds a result, in place of any with its id. */
  add(given: NewEvalRecord): EvalRecord;
  categorize(id: string, category: string): void;
  aggregate(): EvalTotals;
  /** Results with no category are under `'uncategorized'`. */
  aggregateByCategory(): Map<string, EvalTotals>;
  /** One point for each window that has results, oldest first. */
  getTrend(windowMs?: number): Record<"timestamp" | "passRate" | "avgScore" | "testCount", number>[];
  /** As Markdown. */
  formatTable(): string;
  formatSummary(): string;
  export(): EvalRecord[];
  /** Adds all that `export()` gave, or none. */
  import(records: readonly NewEvalRecord[]): void;
}
declare function createEvalResults(): EvalResults;
interface EvalResult {
  passed: boolean;
  /** From 0 to 1. */
  score: number;
  /** Milliseconds that the check took. */
  duration: number;
  details: {
    missing: string[];
    extra?: string[];
  };
}
interface AccuracyOptions {
  /** The question. It is given back in the result. */
  input?: string;
  expectedOutput: string;
  actualOutput: string;
  /** The lowest score that passes. Default: 0.8. */
  threshold?: number;
}
interface PerformanceOptions {
  func: () => unknown;
  /** Default: 10. */
  iterations?: number;
  /** Calls before those that are timed. Default: 0. */
  warmupRuns?: number;
}
/** In milliseconds. */
type PerformanceResult = Record<"avgTime" | "minTime" | "maxTime" | "p95Time" | "duration", number> & {
  times: number[];
};
interface ReliabilityOptions {
  expectedToolCalls: readonly string[];
  actualToolCalls: readonly string[];
}
/** Scores an answer by the share of the expected words that it holds. For meaning, use `evaluate()` with a judge. */
declare function accuracyEval(options: AccuracyOptions): Promise<EvalResult & Pick<AccuracyOptions, "input">>;
/** Times calls of a function, one after another. It rejects with what a call throws. */
declare function performanceEval(options: PerformanceOptions): Promise<PerformanceResult>;
/** Passes if every expected call was made, in any order. A tool that is listed twice must be called twice. */
declare function reliabilityEval(options: ReliabilityOptions): Promise<EvalResult>;
/** Runs named checks and sums them up. */
declare class EvalSuite {
  #private;
  runAccuracy(test: string, options: AccuracyOptions): Promise<EvalResult>;
  runReliability(test: string, options: ReliabilityOptions): Promise<EvalResult>;
  runPerformance(test: string, options: PerformanceOptions): Promise<PerformanceResult>;
  getSummary(): Record<"total" | "passed" | "failed" | "avgScore", number>;
  printSummary(): void;
}
/** All 0 for a metric that has no values. The percentiles are of the latest 10,000. */
type MetricStats = Record<"count" | "sum" | "avg" | "min" | "max" | "p50" | "p95" | "p99" | "errors", number> & {
  lastError?: string;
};
/** Sums up the values and timings that you give it. */
declare class PerformanceMonitor {
  #private;
  /** A label in what it exports. */
  readonly id: string;
  constructor(options?: {
    id?: string;
  });
  record(metric: string, value: number): void;
  recordError(metric: string, error: unknown): void;
  /** `stop()` gives the milliseconds since, and records them the first time that it is called. */
  startTimer(metric: string): {
    stop(): number;
  };
  getStats(metric: string): MetricStats;
  export(): {
    id: string;
    metrics: Record<string, MetricStats>;
  };
  /** In Prometheus's text format. A metric's name is a label, so it may be any text. */
  exportPrometheus(): string;
}
declare function createPerformanceMonitor(options?: {
  id?: string;
}): PerformanceMonitor;
interface PlanProgress {
  completed: number;
  total: number;
  /** A whole number, which is 100 only when all are completed. */
  percentage: number;
}
declare abstract class Tracked {
  readonly id: string;
  status: "pending" | "in_progress" | "completed" | "failed";
  start(): void;
  complete(): void;
  fail(): void;
}
declare class PlanStep extends Tracked {
  description: string;
  /** What an agent made of it. */
  result: string | undefined;
  constructor(options: {
    description: string;
  });
}
declare class Plan extends Tracked {
  name: string;
  description: string | undefined;
  readonly steps: PlanStep[];
  constructor(options: {
    name: string;
    description?: string;
  });
  addStep(step: PlanStep): this;
  getProgress(): PlanProgress;
}
declare class TodoItem extends Tracked {
  content: string;
  priority: "low" | "medium" | "high";
  constructor(options: {
    content: string;
    priority?: TodoItem["priority"];
  });
}
declare class TodoList {
  name: string;
  readonly items: TodoItem[];
  constructor(title?: string);
  add(item: TodoItem): this;
  /** Those that have not been started. */
  getPending(): TodoItem[];
  getProgress(): PlanProgress;
}
/** Keeps plans as they were when they were saved: in a SQLite file at `path`, or else until the process ends. */
declare class PlanStorage {
  #private;
  constructor(options?: {
    path?: string;
  });
  /** `getPlan()` finds it at once. Resolves when it is written. */
  savePlan(plan: Plan): Promise<void>;
  getPlan(id: string): Plan | undefined;
  /** Releases the file. The process can exit without this. */
  close(): void;
}
interface PlanningAgentOptions extends AgentOptions {
  /** The most steps in a plan. Default: 5. */
  maxSteps?: number;
}
interface PlanResult {
  plan: Plan;
  success: boolean;
  /** Of the steps that ended. */
  results: string[];
  /** Written from those results. */
  answer?: string;
  error?: PraisonError;
}
/** An agent whose plans you can see, and do step by step. */
declare class PlanningAgent extends Agent {
  #private;
  constructor(options?: PlanningAgentOptions);
  /** Does `goal` as a task with `planning`. A failure is in the result if there is a plan by then, and else rejects. */
  planAndExecute(goal: string, options?: RunOptions): Promise<PlanResult>;
  /** Only writes the plan. The model sees the tools, and can call none. */
  createPlan(goal: string, options?: RunOptions): Promise<Plan>;
  /** Does one step with the tools. The model is told its plan's goal, and the results of the other steps so far. */
  executeStep(step: PlanStep, options?: RunOptions): Promise<string>;
}
type ExpandStrategy = "detail" | "context" | "examples" | "constraints" | "auto";
interface ExpandResult {
  original: string;
  expanded: string;
  strategy: Exclude<ExpandStrategy, "auto">;
  /** What the model says that it added. */
  additions: string[];
}
type PromptExpanderOptions = AgentOptions & {
  defaultStrategy?: ExpandStrategy;
};
/** Has a model make a short prompt fuller. */
declare class PromptExpanderAgent extends Agent {
  #private;
  constructor(options?: PromptExpanderOptions);
  /** What `'auto'` stands for. It goes by a few English words, and is `'detail'` without them. */
  detectStrategy(prompt: string): ExpandResult["strategy"];
  expand(prompt: string, given?: ExpandStrategy, options?: RunOptions): Promise<ExpandResult>;
}
declare function createPromptExpanderAgent(options?: PromptExpanderOptions): PromptExpanderAgent;
type RewriteStrategy = "expand" | "simplify" | "decompose" | "rephrase" | "auto";
interface RewriteResult {
  original: string;
  rewritten: string[];
  /** With `'auto'`, the one that the model chose. */
  strategy: Exclude<RewriteStrategy, "auto">;
  /** The model's own estimate, from 0 to 1, that the rewrites keep the meaning. */
  confidence: number;
}
type QueryRewriterOptions = AgentOptions & {
  defaultStrategy?: RewriteStrategy;
};
/** Has a model rewrite a query for a search. */
declare class QueryRewriterAgent extends Agent {
  #private;
  constructor(options?: QueryRewriterOptions);
  rewrite(query: string, strategy?: RewriteStrategy, options?: RunOptions): Promise<RewriteResult>;
}
declare function createQueryRewriterAgent(options?: QueryRewriterOptions): QueryRewriterAgent;
interface RouterAgentRoute {
  agent: Agent;
  condition: RouteCondition;
  /** Higher is tried first, unlike in a `Router`. Default: 0. */
  priority?: number;
}
interface RouterAgentOptions {
  routes?: readonly RouterAgentRoute[];
  defaultAgent?: Agent;
  /** Print each choice to stderr. Default: false. */
  verbose?: boolean;
}
interface Routed {
  agent: Agent;
  response: string;
}
/** A router that says which agent answered, and whose conditions are given a context. It uses no chat history. */
declare class RouterAgent {
  #private;
  constructor(options?: RouterAgentOptions);
  addRoute(added: RouterAgentRoute): this;
  /** Resolves to `null` if no route matches and there is no `defaultAgent`. */
  route(input: string, options?: RouteContext & RunOptions): Promise<Routed | null>;
}
declare function createRouter(options?: RouterAgentOptions): RouterAgent;
/** An agent with a to-do list, which the model is shown in each `chat()`. Only your code changes the list. */
declare class TaskAgent extends Agent {
  readonly todos: TodoList;
  addTask(content: string, priority?: TodoItem["priority"]): TodoItem;
  /** Completes the open task that is exactly `words`, or else the first that holds them. Says whether there was one. */
  completeTask(words: string): boolean;
  getPendingTasks(): TodoItem[];
  getProgress(): PlanProgress;
  override chat(prompt: Prompt, options?: Parameters<Agent["chat"]>[1]): Promise<string>;
}
interface SessionConfig {
  /** Default: a new UUID. */
  id?: string;
  /** How many of the newest messages are kept. Those of the system stay, and do not count. Default: all. */
  maxMessages?: number;
  metadata?: Record<string, unknown>;
}
interface TextMessage {
  role: "system" | "user" | "assistant";
  content: string;
}
/** Your own record of one piece of work in a session. */
declare class SessionRun {
  #private;
  readonly id: string;
  status: "pending" | "running" | "completed" | "failed";
  /** Milliseconds from `start()` to its end. */
  duration: number | undefined;
  metadata: Record<string, unknown> | undefined;
  error: string | undefined;
  start(): void;
  complete(metadata?: Record<string, unknown>): void;
  fail(error: unknown): void;
}
/** One conversation, held in the process. To an agent it is a `db` that has only this session. */
declare class Session implements HeldSession {
  #private;
  readonly id: string;
  readonly metadata: Record<string, unknown>;
  readonly maxMessages: number | undefined;
  readonly messages: TextMessage[];
  readonly runs: SessionRun[];
  constructor(options?: SessionConfig);
  addMessage(message: TextMessage): TextMessage;
  /**
  * The conversation as a prompt, to which `chat()` adds no history of its own. `maxTokens` is an estimate, and
  * leaves out the oldest turns, but never the latest question.
  */
  getMessagesForLLM(options?: {
    maxTokens?: number;
    strategy?: "recent";
  }): TextMessage[];
  createRun(): SessionRun;
  getMessages(sessionId?: string, newest?: number): SessionMessage[];
  saveMessages(sessionId: string, messages: SessionMessage[]): void;
  deleteMessages(sessionId?: string): void;
}
/** Sessions by id. They stay until they are deleted. */
declare class SessionManager {
  #private;
  create(options?: string | SessionConfig): Session;
  get(id: string): Session | undefined;
  getOrCreate(id: string): Session;
  list(): Session[];
  delete(id: string): boolean;
}
interface HierarchicalSessionConfig extends SessionConfig {
  /** Answers `chat()`. Default: the parent's, or an agent with the default model. */
  agent?: Agent;
}
/** A session that can be forked, with named values that its forks inherit and its agents' models are shown. */
declare class HierarchicalSession extends Session {
  #private;
  constructor(options?: HierarchicalSessionConfig);
  setContext(key: string, value: unknown): void;
  getContext(key: string): unknown;
  /** A child that starts with a copy of the messages. With `isolateContext` it inherits no values. */
  fork(options?: HierarchicalSessionConfig & {
    isolateContext?: boolean;
  }): HierarchicalSession;
  /** Adds the messages that are new in `other`, and the values that were set on it. */
  merge(other: HierarchicalSession): void;
  chat(prompt: Prompt, options?: ChatOptions): Promise<string>;
  /** Its id and those of all its forks, a line each. */
  getTree(): string;
}
declare function createHierarchicalSession(options?: HierarchicalSessionConfig): HierarchicalSession;
interface KnowledgeBaseOptions extends StoreOptions {
  /** How many results a search gives when it names no limit, and how many go into a prompt. Default: 5. */
  maxResults?: number;
  /** The lowest score that is still a match, from 0 to 1. Default: 0. */
  similarityThreshold?: number;
}
interface KnowledgeDocument {
  id: string;
  /** Text, never a path. */
  content: string;
  metadata?: Metadata;
}
/** A document to add. Without an `id` it is given a new one. */
type NewKnowledgeDocument = Omit<KnowledgeDocument, "id"> & {
  id?: string;
};
interface KnowledgeMatch {
  /** Its `content` is the passage that matched, which for a short document is all of it. */
  document: KnowledgeDocument;
  /** From 0 to 1. */
  score: number;
}
/** Documents whose passages can be found by a question. Calls take effect in the order they are made. */
declare class KnowledgeBase {
  #private;
  readonly maxResults: number;
  constructor(options?: KnowledgeBaseOptions);
  /** Adds a document, in place of any with its id. */
  add(document: NewKnowledgeDocument): Promise<KnowledgeDocument>;
  /** Adds all of `documents`, or none. */
  addBatch(documents: readonly NewKnowledgeDocument[]): Promise<KnowledgeDocument[]>;
  /** Adds a text or Markdown file. Its absolute path is the default `id` and `metadata.source`. */
  addFile(path: string, options?: {
    id?: string;
    metadata?: Metadata;
  }): Promise<KnowledgeDocument>;
  /** The passages that best match `query`, best first. */
  search(query: string, limit?: number | {
    topK?: number;
  }): Promise<KnowledgeMatch[]>;
  /** The whole document. */
  get(id: string): KnowledgeDocument | undefined;
  /** Every document, oldest first. */
  list(): KnowledgeDocument[];
  /** How many documents there are. */
  get size(): number;
  /** Says whether there was such a document. */
  delete(id: string): boolean;
  clear(): void;
  /** Releases the file. The process can exit without this. */
  close(): void;
}
declare function createKnowledgeBase(options?: KnowledgeBaseOptions): KnowledgeBase;
interface McpCommonOptions {
  /** Put before each tool's name, to tell two servers' tools apart. */
  prefix?: string;
  /** Milliseconds that the server may stay silent. Default: 1 minute while connecting, 10 in a tool call. */
  timeout?: number;
}
/** A server that runs as a child process. */
interface McpStdioOptions extends McpCommonOptions {
  /** The program. No shell reads it. */
  command: string;
  args?: string[];
  /** Added to the few variables that the child inherits, such as `PATH` and `HOME`. */
  env?: Record<string, string | undefined>;
  cwd?: string;
}
/** A server that speaks Streamable HTTP. */
interface McpHttpOptions extends McpCommonOptions {
  url: string | URL;
  headers?: Record<string, string>;
}
type McpOptions = McpStdioOptions | McpHttpOptions;
/** A connection to an MCP server. While idle, it does not keep the process alive. */
interface McpServer {
  /** The tools that the server listed on connecting, for an agent's or a task's `tools`. */
  readonly tools: Tool[];
  /** Ends the connection, and a child process with it. Calls under way fail. */
  close(): Promise<void>;
  [Symbol.asyncDispose](): Promise<void>;
}
/** Connects to an MCP server, given its options, URL or command line. It needs `@modelcontextprotocol/client`. */
declare function mcp(server: string | URL | McpOptions): Promise<McpServer>;
interface MemoryOptions extends StoreOptions {
  /** Whose entries these are. Memories on one file share entries only if this is the same. */
  userId?: string;
  /** Past this many entries, the oldest are dropped. Default: no limit. */
  maxEntries?: number;
  /** The most that `search()` and `buildContext()` give, at four bytes to a token. Default: no limit. */
  maxTokens?: number;
}
interface MemoryEntry {
  id: string;
  content: string;
  role: string;
  /** When it was added, in milliseconds since 1970. */
  timestamp: number;
  metadata?: Metadata;
}
interface MemoryMatch {
  entry: MemoryEntry;
  /** From 0 to 1. */
  score: number;
}
interface MemoryContextOptions {
  /** Entries, or what `search()` gave. Default: all, oldest first. */
  entries?: readonly (MemoryEntry | MemoryMatch)[];
  /** Lines of `role: content` (the default), or of `- content`. */
  format?: "dialogue" | "bullet";
}
/** What was said or learned, to be found again by a question. Calls take effect in the order they are made. */
declare class Memory {
  #private;
  constructor(options?: MemoryOptions);
  /** The memory that calls with this `sessionId` use. It has the same file and options, and entries of its own. */
  forSession(sessionId: string): Memory;
  /** Resolves to the new entry. The type lets a subclass resolve to nothing. */
  add(content: string, role?: string, metadata?: Metadata): Promise<MemoryEntry | void>;
  /** The entries that best match `query`, best first. */
  search(query: string, limit?: number): Promise<MemoryMatch[]>;
  get(id: string): MemoryEntry | undefined;
  /** Oldest first. */
  getAll(): MemoryEntry[];
  /** The `last` entries, oldest first. */
  getRecent(last: number): MemoryEntry[];
  get size(): number;
  /** Says whether there was such an entry. */
  delete(id: string): boolean;
  /** Removes this user's entries. */
  clear(): void;
  /** Entries as text for a prompt. */
  buildContext(options?: MemoryContextOptions): string;
  toJSON(): MemoryEntry[];
  /** Replaces all entries with what `toJSON()` gave, or with the JSON text of that. */
  fromJSON(saved: readonly MemoryEntry[] | string): void;
  /** Releases the file. The process can exit without this. */
  close(): void;
}
declare function createMemory(options?: MemoryOptions): Memory;
/** What one call of `start()` or `run()` may spend. */
interface Budget {
  /** Input and output together. */
  tokens?: number;
  requests?: number;
  /** Needs `prices` only for a model whose price is not known. */
  usd?: number;
  /** In place of the bundled prices: one price, or one for each model by name. */
  prices?: Prices;
}
interface TeamOptions$1 extends Hooks, PrintOptions, RecallOptions {
  /** The members. A team of handlers needs none. */
  agents?: readonly Agent[];
  /** Default: one for each member, which is its instructions. */
  tasks?: readonly (Task | TaskOptions | string)[];
  /** `'parallel'` starts each task as soon as its own dependencies end. `'workflow'` turns routing on. Default: `'sequential'`. */
  process?: Process;
  /** With `process: 'hierarchical'`, it gets each task that names no agent, and gives work to the members. */
  manager?: Agent;
  /** The most rounds in which the manager may give out work for one task. Reaching it is an error. Default: 25. */
  maxRounds?: number;
  /** The model of every agent that names none. */
  llm?: Model;
  /** The variables that each run starts with. */
  variables?: Variables;
  /** Run for every task, before the task's own. */
  hooks?: Hooks;
  /** What one call may spend. A run that reaches it ends `budget_exceeded`, and can be resumed. */
  budget?: Budget;
  /** Where runs with a `runId` are stored. Default: `'sqlite:.praisonai/runs.db'`. */
  store?: string;
  /** The most tasks that run at once. Default: 16. */
  concurrency?: number;
  /** The most repeat visits in a routed run. Default: 100. */
  maxSteps?: number;
  /** Put prompts, answers and tool arguments in OpenTelemetry spans. An agent's own setting wins. */
  traceContent?: boolean;
}
/** Which work an event is about. */
interface EventOrigin {
  /** The task's name. That of a step follows its outer task's, as in `tickets.sort`. */
  task: string;
  /** Tells apart two visits to one task. */
  visit: number;
  /** For an item of a loop, or a step of its team: its place, from 0. */
  index?: number;
  /** For a step of an inner team: the work that the team runs for. */
  within?: EventOrigin;
  /** It comes from an agent or a team that was called in the task's handler, hook, tool or guardrail. */
  nested?: true;
}
/** What an agent does on the way to an answer. `span` pairs a start with its end. */
type AgentEvent = {
  type: "request";
  span: number;
  parent?: number;
  agent: string;
  provider: string;
  model: string;
} | {
  type: "response";
  span: number;
  usage: Usage;
  error?: PraisonError;
} | {
  type: "toolCall";
  span: number;
  parent?: number;
  id: string;
  tool: string;
  arguments: string;
} | {
  type: "toolResult";
  span: number;
  text: string;
  failed: boolean;
} /** Discard the task's tokens so far. */ | {
  type: "retry";
  attempt: number;
  error: PraisonError;
};
type TaskEvent = AgentEvent /** A task that is skipped, or whose dependency failed, only ends. */ | {
  type: "taskStart";
} | {
  type: "loopStart";
  total: number | null;
} /** News of a provider's batch that holds the loop's requests. One that was refused has no `id`. */ | {
  type: "batch";
  id: string | null;
  state: BatchState;
  requests: number;
  finished: number | null;
} /** One or more tokens. An answer that a guardrail must see first has none. */ | {
  type: "token";
  text: string;
} /** The tasks that run next. None, if the path ends here. */ | {
  type: "route";
  to: string[];
} | {
  type: "taskEnd";
  output: TaskOutput;
};
/** What `team.stream()` yields. The report comes last. */
type TeamEvent = (TaskEvent & EventOrigin) | {
  type: "report";
  report: RunReport;
};
/** Figures for one attempt at each prompt. One that cannot be known is `null`. */
interface Estimate {
  requests: number | null;
  /** The tasks and items that have a result under the `runId`, and are in no other figure. */
  stored: number;
  /** The prompts that equal an earlier one of their task, which `caching` saves. */
  duplicates: number;
  /** At four bytes of UTF-8 a token. */
  inputTokens: number | null;
  /** If every answer is as long as the agent's `maxTokens`. */
  maxOutputTokens: number | null;
  /** Needs a model whose price is known, as do the other figures in dollars. */
  inputUsd: number | null;
  maxOutputUsd: number | null;
  /** The whole cost, if the provider caches nothing. */
  usd: UsdRange | null;
  /** The same, if it caches what a task's prompts begin with. */
  cachedUsd: UsdRange | null;
  /** The same, if loops go in batches and nothing is cached. */
  batchUsd: UsdRange | null;
}
/** What one task would do. */
interface DryRunTask extends Estimate {
  name: string;
  /** How many items it would run, if it is a loop and they are known. */
  rows: number | null;
  /** Its first three prompts. */
  samples: string[];
  /** What only a real run can tell, and the figures leave out. */
  unknown: string[];
  /** What would fail in a real run. */
  errors: PraisonError[];
}
/** What a run would do. A total is `null` if any task's figure is. */
interface DryRunReport extends Estimate {
  status: "dry_run";
  /** No task has `errors`. */
  ok: boolean;
  tasks: DryRunTask[];
}
/** Yes, no, no with a reason, or yes with other text. An edit that is not a string is written as JSON. */
type ApprovalDecision = boolean | {
  approved: boolean;
  reason?: string;
} | {
  edit: unknown;
};
interface TeamRunOptions extends RunOptions, CallerOptions {
  /** Stores each result as it finishes. A later call with the same id does only what is left. */
  runId?: string;
  /** Decisions on a paused run's requests, by their ids. */
  approvals?: Record<string, ApprovalDecision>;
  /** The names of tasks to do again, whatever is stored for them. Later calls take the new results. */
  redo?: readonly string[];
  /** Sends the requests of the run's loops through their providers' batch APIs. It needs a `runId`. */
  batch?: boolean | BatchOptions;
}
interface BatchOptions {
  /** With `false`, the call ends as `awaiting_batch` once its batches are sent, and a later one collects them. */
  wait?: boolean;
  /** Cancels the run's batches, keeps the rows that they have finished, and asks no model. */
  cancel?: boolean;
}
interface DryRunOption<Flag extends boolean = boolean> {
  /** Check the files and estimate the cost, without calling or writing anything. */
  dryRun: Flag;
}
/** Text is the request, which every task is shown. An object adds run variables. */
type TeamInput = string | object;
/** Runs tasks, each by an agent or a handler. Mistakes in its options are refused here, before any run. */
declare class Team<const Options extends TeamOptions$1 = TeamOptions$1> {
  #private;
  /** Only a type, from which `resultOf()` has that of a task whose work is this team. */
  readonly "~team"?: TeamMark<Options>;
  readonly agents: readonly Agent[];
  readonly tasks: readonly Task[];
  readonly verbose: boolean;
  readonly pretty: boolean;
  constructor(optionsOrAgents: Inferring<Options, TeamOptions$1> | readonly Agent[]);
  /**
  * Runs the tasks and resolves to their outputs. A failed handler gives `''` and a warning.
  * @throws {TeamError} for any other failure that no task planned for.
  * @throws the signal's reason, if the run is cancelled.
  */
  start(input?: TeamInput, options?: TeamRunOptions): Promise<string[]>;
  /** With `dryRun`, says what a run would send and cost. It calls no model, handler, hook or store. */
  run(input: TeamInput | undefined, options: TeamRunOptions & DryRunOption<true>): Promise<DryRunReport>;
  run(input: TeamInput | undefined, options: TeamRunOptions & DryRunOption): Promise<RunReport | DryRunReport>;
  /** Runs the tasks as `start()` does, and resolves to a report whatever they did. */
  run(input?: TeamInput, options?: TeamRunOptions): Promise<RunReport>;
  /**
  * Runs the tasks as `run()` does, and yields what happens as it happens, the report last.
  * The run begins at the first read, starts nothing while its reader is far behind, and is cancelled if the loop is left.
  */
  stream(input?: TeamInput, options?: TeamRunOptions): AsyncGenerator<TeamEvent, void>;
  /** The tasks and the ways between them, as the source of a Mermaid flowchart. */
  toMermaid(): string;
}
interface BuiltinGuardrails {
  /** In characters. */
  maxLength(most: number): Guardrail;
  minLength(least: number): Guardrail;
  /** Words match in any case, at the start of a word: `hack` blocks "Hacking" but not "shack". */
  blockedWords(words: readonly string[]): Guardrail;
  requiredWords(words: readonly string[]): Guardrail;
  /** The text must match, or with `mustMatch: false` must not. */
  pattern(pattern: RegExp, mustMatch?: boolean): Guardrail;
  validJson(): Guardrail;
}
declare const builtinGuardrails: BuiltinGuardrails;
interface LLMGuardrailOptions extends Omit<GuardrailOptions, "check"> {
  /** What the judging model is to look for. It says yes or no. */
  instructions?: string;
  /** In place of `instructions`: what the text must meet. The model scores it from 0 to 1. */
  criteria?: string;
  /** The lowest score on `criteria` that passes. Default: 0.7. */
  threshold?: number;
  /** Print the judge's answers. Default: false. */
  verbose?: boolean;
  llm?: Model;
  llmConfig?: LlmConfig;
  /** Reads the judge's answer. Without it, the judge is asked for `{ passed, reason }`. */
  check?: (content: string, llmResponse: string) => ReturnType<GuardrailCheck>;
}
interface LLMGuardrailResult extends GuardrailResult {
  /** From 0 to 1. Without `criteria`, 1 for a pass and else 0. */
  score: number;
  reasoning?: string;
}
/** A guardrail that asks a model. */
declare class LLMGuardrail extends Guardrail {
  constructor(options: LLMGuardrailOptions);
  /** Judges a text outside any agent. */
  check(content: string): Promise<LLMGuardrailResult>;
}
declare function createLLMGuardrail(options: LLMGuardrailOptions): LLMGuardrail;
/** Tools by name, to share among agents. */
declare class ToolRegistry {
  #private;
  register(tool: Tool): this;
  get(name: string): Tool | undefined;
  list(): Tool[];
  toOpenAITools(): ToolDefinition[];
  getByCategory(category: string): Tool[];
}
/** Options in place of those of the task's agent. */
type ModelChoice = LlmConfig & Pick<AgentOptions, "llm" | "prices">;
/** What differs from the task as the team has it. `{}` is the task itself. */
interface Variant extends Omit<ModelChoice, keyof ModelTuning>, ModelTuning, Pick<AgentOptions, "instructions" | "role" | "goal" | "backstory">, Pick<TaskOptions, "description" | "expectedOutput" | "outputSchema" | "agent" | "handler" | "team" | "tools" | "guardrails" | "knowledge" | "web" | "reflection" | "planning" | "images" | "attachments" | "fallback" | "maxRetries"> {}
interface Judge extends ModelChoice {
  /** What a good answer does. */
  criteria: string;
}
/** What `score` is given for each row that has an answer. `Item` is your word for it, and is not checked. */
interface ScoredRow<Item = unknown> {
  /** The whole row, with the fields that were hidden from the tasks. */
  item: Item;
  index: number;
  /** The variant's entry for it, with `raw` and `parsed`. */
  output: TaskOutput;
}
/** Set one of `expected`, `score`, `reference` and `judge`. */
interface EvaluateOptions<Name extends string = string, Item = unknown> extends Pick<TeamRunOptions, "runId" | "signal" | "approvals" | "batch" | "context"> {
  /** A loop, or a step of a loop's team, which goes by a name such as `tickets.sort`. */
  task: TaskReference;
  /** How many rows. Default: 100. */
  sample?: number;
  /** The right answer, or each of its fields, with `{{slots}}` for the row's columns. No task sees those columns. */
  expected?: string | Readonly<Record<string, string>>;
  /** Says whether an answer is right. */
  score?: (row: ScoredRow<Item>) => boolean | PromiseLike<boolean>;
  /** A model, or a variant, whose answers count as right. */
  reference?: Model | Variant;
  /** With `reference`: the fields that must agree. Default: all. */
  fields?: readonly string[];
  /** A model that passes or fails each answer. */
  judge?: Judge;
  /** More columns that no task may see, such as a label that `score` reads. */
  hide?: readonly string[];
  /** The others are compared with the first. Default: `{ current: {} }`. */
  variants?: Readonly<Record<Name, Variant>>;
  input?: TeamInput;
  /** For the whole evaluation. What it leaves out is as in the team's. */
  budget?: Budget;
  /** Show progress, and print the table. Default: the team's. */
  verbose?: boolean;
}
/** A row that a variant got wrong. */
interface Miss<Item = unknown> {
  /** Its place in the input, from 0. */
  index: number;
  item: Item;
  /** The answer's text, or `''` if the row failed. */
  answer: string;
  /** With `expected` or `reference`: by field, what it should have been. A text answer is the field `output`. */
  expected?: Record<string, string>;
  /** The judge's. */
  reason?: string;
  error?: PraisonError;
}
/** An exact paired test (McNemar's) against the first variant. */
interface Comparison {
  against: string;
  /** The rows that only this variant got right. */
  wins: number;
  /** The rows that only the other got right. */
  losses: number;
  /** The chance of so uneven a split, if the two were equally good. */
  p: number;
  /** `p` is below 0.05 divided by the number of comparisons. */
  significant: boolean;
}
interface VariantResult<Item = unknown> {
  /** `correct` out of `rows`, from 0 to 1. */
  accuracy: number;
  /** The exact 95% interval (Clopper-Pearson) for the accuracy on the whole input. */
  interval: [low: number, high: number];
  correct: number;
  /** The rows that were scored, which are the same for every variant. */
  rows: number;
  /** Those of them that have no answer. They count as wrong. */
  failed: number;
  /** What its answers cost, stored ones too. `null` if a price is not known. */
  usd: number | null;
  /** The same for the whole input. Earlier tasks are not in it. */
  projectedUsd: number | null;
  /** With `expected` or `reference`: counts by field, then by the right value, then by the answer. */
  confusion: Record<string, Record<string, Record<string, number>>>;
  misses: Miss<Item>[];
  /** For all but the first. */
  comparison?: Comparison;
}
interface Evaluation<Name extends string = string, Item = unknown> {
  task: string;
  variants: Record<Name, VariantResult<Item>>;
  /** How many rows the input has. */
  available: number;
  /** How many of them were drawn. */
  sampled: number;
  /** The indexes of the rows that are left out for having no label, or no answer from the reference. */
  unlabelled: number[];
  /** The indexes of the rows that are left out because their route does not lead to the step. */
  notReached: number[];
  /** By field, the labels that no variant ever answered, with their counts. They may be misspelt. */
  unmatchedLabels: Record<string, Record<string, number>>;
  /** Of this call, with earlier tasks and the reference or the judge. */
  usage: Usage;
  usd: number | null;
  /** One self-contained web page. It holds the rows that were missed. */
  toHTML(): string;
}
/**
* Scores one loop, or one step of a row's team, on a sample of its input.
* @throws {TeamError} if it did not finish, as when the budget ran out.
* @throws the signal's reason, if it is cancelled.
*/
declare function evaluate<Name extends string = "current", Item = unknown>(team: Team, options: EvaluateOptions<Name, Item>): Promise<Evaluation<Name, Item>>;
export { AccuracyOptions, Agent, type AgentEvent, AgentFlow, AgentFlow as Pipeline, AgentFlow as Workflow, type AgentOptions, type AgentStreamEvent, Team as AgentTeam, Team as Agents, Team as PraisonAIAgents, Team, type AiSdkModel, Allocation, type AnsweredBy, type ApiKeyFunction, type ApproachContext, type ApproachOptions, type Approval, type ApprovalDecision, type ApprovalOptions, type ApprovalRequest, type AttachedFile, type AutonomyMode, type AutonomyOptions, type Backend, BaseTool, type BatchOptions, type Branch, type Budget, type CallerOptions, type CascadeClass, type CascadeOptions, type CascadeReport, type ChatMessage, type ChatOptions, Chunk, Chunking, ChunkingOptions, type Comparison, type ContentPart, ContextBudgeter, ContextBudgeterOptions, ContextItem, ContextManager, ContextManagerOptions, ContextOptimizer, ContextOptimizerOptions, type Critique, type CustomModel, type CustomModelReply, type CustomModelRequest, type Database, type DbAdapter, type DryRunReport, type DryRunTask, type EmbedOptions, EmbeddingBatchResult, type EmbeddingModel, EmbeddingOptions, type EmbeddingProvider, EmbeddingResult, type ErrorCode, type Estimate, EvalRecord, EvalResult, EvalResults, EvalSuite, EvalTotals, type EvaluateOptions, type Evaluation, type EventOrigin, type ExecutionOptions, ExpandResult, ExpandStrategy, type Fallback, type FallbackConfig, FlowError, type FlowResult, type FlowRunOptions, Guardrail, type GuardrailCheck, GuardrailManager, type GuardrailOptions, type GuardrailReport, type GuardrailResult, type GuardrailSet, type GuardrailsOption, type Handler, type HandlerContext, type HandlerControl, type HandlerResult, type Handoff, type HandoffCondition, HierarchicalSession, HierarchicalSessionConfig, type HistoryOptions, type Hooks, type ImageDetail, type ItemLoopOptions, type Job, type JsonSchema, type Judge, type Knowledge, KnowledgeBase, type KnowledgeBaseOptions, type KnowledgeDocument, type KnowledgeMatch, LLMGuardrail, type LLMGuardrailOptions, type LLMGuardrailResult, type LlmConfig, type Loop, type LoopCondition, type LoopContext, type LoopOptions, type LoopResults, type McpHttpOptions, type McpOptions, type McpServer, type McpStdioOptions, Memory, type MemoryConfig, type MemoryContextOptions, type MemoryEntry, type MemoryMatch, type MemoryOptions, type MemoryStore, MetricStats, type Miss, type Model, type ModelChoice, type ModelTuning, type NamedRoutes, NewContextItem, type NewKnowledgeDocument, type ObjectRequest, Optimization, PerformanceMonitor, PerformanceOptions, PerformanceResult, Plan, PlanProgress, PlanResult, PlanStep, PlanStorage, type PlannedStep, PlanningAgent, PlanningAgentOptions, type PlanningOptions, PraisonError, type Price, type Process, type Prompt, PromptExpanderAgent, type PromptMessage, QueryRewriterAgent, type RateLimit, type RecallOptions, type ReflectionOptions, ReliabilityOptions, RewriteResult, RewriteStrategy, type Route, type RouteCondition, type RouteContext, Router, RouterAgent, RouterAgentOptions, RouterAgentRoute, type RouterOptions, type RoutingOptions, type RoutingTable, type RunOptions, type RunReport, type RunStatus, type Schema, type SchemaOutput, type ScoredRow, type SearchFunction, type SearchResult, type Searchable, Session, SessionConfig, SessionManager, type SessionMessage, SessionRun, type StandardSchema, type StepContext, type StepFunction, type StepOptions, type StepPlace, type StepResult, type StreamOptions, type SuggestedCall, type Targets, Task, TaskAgent, type TaskOptions as TaskConfig, type TaskOptions, type TaskEvent, type TaskOutput, type TaskReference, type TaskResult, type TaskStatus, TeamError, type TeamEvent, type TeamInput, type TeamOptions$1 as TeamOptions, type TeamRunOptions, TextMessage, TodoItem, TodoList, type Tool, type ToolArguments, type ToolContext, type ToolDefinition, type ToolFunction, type ToolLike, type ToolListener, type ToolOptions, ToolRegistry, ToolResult, ToolValidationError, type UntilOptions, type Usage, type Variables, type Variant, type VariantResult, type WebOptions, type WebSource, type WhileOptions, type WorkflowHooksConfig, accuracyEval, builtinGuardrails, cosineSimilarity, createChunking, createContextBudgeter, createContextManager, createContextOptimizer, createEmbeddingProvider, createEvalResults, createHierarchicalSession, createKnowledgeBase, createLLMGuardrail, createMemory, createPerformanceMonitor, createPromptExpanderAgent, createQueryRewriterAgent, createRouter, tool$1 as createTool, tool$1 as tool, db, embed, embedMany, euclideanDistance, evaluate, guardrail, handoff, handoffFilters, loop, mcp, parallel, performanceEval, reliabilityEval, resolveBackend, route, routeConditions, validateTool };