import { setTeamRunner } from './agent/team-runner';
import { codeOf } from './team/resume/fingerprint';
import { generate, reportAsker, runAlone } from './team/run-alone';

setTeamRunner({ codeOf, runAlone, reportAsker, generate });

export { Agent } from './agent/agent';
export type { AgentOptions, HistoryOptions } from './agent/agent';
export type { AgentStreamEvent } from './agent/stream-events';
export type { CallerOptions } from './native/caller';
export type { ToolListener } from './agent/agent';
export type { Approval, ApprovalOptions } from './agent/approval';
export type { DbAdapter, SessionMessage } from './stores/db/adapter';
export { db, type Database } from './stores/db/database';
export type { AiSdkModel } from './model/ai-sdk';
export type { EmbeddingModel, EmbeddingProvider, EmbedOptions } from './model/embeddings';
export { PraisonError } from './shared/errors';
export { TeamError } from './team/team-error';
export * from './compat';
export * from './compat/extras';
export type {
  AnsweredBy,
  CascadeClass,
  CascadeReport,
  ErrorCode,
  Process,
  RunStatus,
  TaskStatus,
  Usage,
} from './generated/wire';
export type { Handler, HandlerContext } from './team/task';
export type { HandlerControl, HandlerResult, StepContext, StepFunction } from './team/handler';
export type { Hooks } from './team/task';
export { createKnowledgeBase, KnowledgeBase } from './stores/knowledge';
export type {
  KnowledgeBaseOptions,
  KnowledgeDocument,
  KnowledgeMatch,
  NewKnowledgeDocument,
} from './stores/knowledge';
export type {
  AttachedFile,
  ChatMessage,
  CustomModel,
  CustomModelReply,
  CustomModelRequest,
} from './model/custom-model';
export type { ApiKeyFunction } from './model/api-key';
export type { Fallback, FallbackConfig } from './model/fallback';
export type { RateLimit } from './model/rate-limit';
export type { LlmConfig, ModelTuning } from './model/llm-config';
export type { Model } from './model/llm';
export type { McpHttpOptions, McpOptions, McpStdioOptions } from './mcp/options';
export { mcp, type McpServer } from './mcp/server';
export { createMemory, Memory } from './stores/memory';
export type { MemoryContextOptions, MemoryEntry, MemoryMatch, MemoryOptions } from './stores/memory';
export type { RunReport, TaskOutput, TaskResult } from './report/report';
export type { RunOptions } from './shared/run-options';
export type { JsonSchema, Schema, SchemaOutput, StandardSchema } from './model/schema';
export { Task } from './team/task';
export type { TaskOptions, TaskOptions as TaskConfig, TaskReference } from './team/task';
export {
  Team,
  Team as AgentTeam,
  Team as Agents,
  Team as PraisonAIAgents,
  type TeamInput,
} from './team/team';
export type { TeamOptions } from './team/team-options';
export type { Variables } from './shared/json';
export type { CascadeOptions } from './team/task-options';
export type { LoopOptions } from './team/loop-options';
export type { Knowledge, MemoryConfig, MemoryStore, RecallOptions } from './stores/recall';
export type { Searchable } from './stores/store';
export type { RoutingOptions, RoutingTable, Targets } from './team/task';
export type {
  ApproachOptions,
  ApproachContext,
  AutonomyOptions,
  PlanningOptions,
  ReflectionOptions,
} from './agent/approach';
export type { AutonomyMode, Critique, PlannedStep, SuggestedCall } from './generated/wire';
export type { ExecutionOptions, ImageDetail } from './agent/agent-options';
export { builtinGuardrails } from './agent/guardrails/built-in';
export { Guardrail, guardrail, GuardrailManager } from './agent/guardrails/guardrail';
export type {
  GuardrailCheck,
  GuardrailOptions,
  GuardrailReport,
  GuardrailResult,
} from './agent/guardrails/guardrail';
export {
  createLLMGuardrail,
  LLMGuardrail,
  type LLMGuardrailOptions,
  type LLMGuardrailResult,
} from './agent/guardrails/llm';
export type { GuardrailSet, GuardrailsOption } from './agent/guardrails/spec';
export { handoff, type Handoff } from './agent/agent';
export { handoffFilters, type HandoffCondition } from './agent/handoff';
export type { ChatOptions, ContentPart, Prompt, PromptMessage, StreamOptions } from './agent/prompt';
export { ToolRegistry } from './agent/tools/registry';
export { tool, tool as createTool } from './agent/tools/tool';
export type {
  Tool,
  ToolArguments,
  ToolContext,
  ToolDefinition,
  ToolFunction,
  ToolLike,
  ToolOptions,
} from './agent/tools/tool';
export type { Budget } from './team/budget';
export type { Price } from './model/prices';
export type { ApprovalDecision } from './team/resume/approvals';
export type { ApprovalRequest } from './report/report';
export type { BatchOptions, TeamRunOptions } from './team/team-run-options';
export type { AgentEvent, EventOrigin, TaskEvent, TeamEvent } from './report/observe/events';
export type { DryRunReport, DryRunTask, Estimate } from './team/dry-run';
export { evaluate } from './evaluate';
export type {
  Comparison,
  EvaluateOptions,
  Evaluation,
  Judge,
  Miss,
  ModelChoice,
  ScoredRow,
  Variant,
  VariantResult,
} from './evaluate/types';
export type { SearchFunction, SearchResult, WebOptions, WebSource } from './agent/tools/web';
