export { Agent } from './agent';
export type { AgentOptions } from './agent-options';
export type { DbAdapter, SessionMessage } from './db/adapter';
export { db, type Database } from './db/database';
export type { AiSdkModel } from './ai-sdk';
export type { EmbeddingModel, EmbeddingProvider } from './embeddings';
export { PraisonError, TeamError } from './errors';
export * from './flow';
export type { ErrorCode, Process, RunStatus, TaskStatus, Usage } from './generated/wire';
export type {
  Handler,
  HandlerContext,
  HandlerControl,
  HandlerResult,
  StepContext,
  StepFunction,
} from './handler';
export type { Hooks } from './hooks';
export { createKnowledgeBase, KnowledgeBase } from './knowledge';
export type {
  KnowledgeBaseOptions,
  KnowledgeDocument,
  KnowledgeMatch,
  NewKnowledgeDocument,
} from './knowledge';
export type { ChatMessage, CustomModel, CustomModelReply, CustomModelRequest, LlmConfig, Model } from './llm';
export type { McpHttpOptions, McpOptions, McpStdioOptions } from './mcp/options';
export { mcp, type McpServer } from './mcp/server';
export { createMemory, Memory } from './memory';
export type { MemoryContextOptions, MemoryEntry, MemoryMatch, MemoryOptions } from './memory';
export type { RunReport, TaskOutput } from './report';
export type { RunOptions } from './run-options';
export type { JsonSchema, Schema, StandardSchema } from './schema';
export { Task } from './task';
export type { TaskOptions, TaskOptions as TaskConfig, TaskReference } from './task-options';
export { Team, Team as AgentTeam, Team as Agents, Team as PraisonAIAgents, type TeamInput } from './team';
export type { TeamOptions } from './team-options';
export type { Variables } from './variables';
export type { LoopOptions } from './loop-options';
export type { Knowledge, MemoryConfig, MemoryStore, RecallOptions, Searchable } from './recall';
export type { RoutingOptions, RoutingTable, Targets } from './routing-options';
export type { ExecutionOptions, ImageDetail, RateLimit } from './agent-options';
export { builtinGuardrails } from './guardrails/built-in';
export { Guardrail, guardrail, GuardrailManager } from './guardrails/guardrail';
export type { GuardrailCheck, GuardrailOptions, GuardrailResult } from './guardrails/guardrail';
export { LLMGuardrail, type LLMGuardrailOptions } from './guardrails/llm';
export type { GuardrailSet, GuardrailsOption } from './guardrails/spec';
export { handoff, handoffFilters, type Handoff, type HandoffCondition } from './handoff';
export type { ContentPart, Prompt, PromptMessage } from './prompt';
export { ToolRegistry } from './tools/registry';
export { tool, tool as createTool } from './tools/tool';
export type {
  Tool,
  ToolArguments,
  ToolContext,
  ToolDefinition,
  ToolFunction,
  ToolLike,
  ToolOptions,
} from './tools/tool';
export type { Budget } from './budget';
export type { ApprovalDecision, ApprovalRequest } from './resume/approvals';
export type { TeamRunOptions } from './team-run-options';
export type { AgentEvent, EventOrigin, TaskEvent, TeamEvent } from './observe/events';
export type { DryRunReport, DryRunTask, Estimate } from './dry-run';
