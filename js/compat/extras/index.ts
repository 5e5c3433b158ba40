// Loaded at the first use of one of these, so each must be a class or a function. See `../stand-in.ts`.
export { BaseTool, ToolValidationError, validateTool, type ToolResult } from './base-tool';
export { Chunking, createChunking, type Chunk, type ChunkingOptions } from './chunking';
export {
  ContextBudgeter,
  createContextBudgeter,
  type Allocation,
  type ContextBudgeterOptions,
} from './context-budgeter';
export { ContextManager, createContextManager, type ContextManagerOptions } from './context-manager';
export type { ContextItem, NewContextItem } from './context-item';
export {
  ContextOptimizer,
  createContextOptimizer,
  type ContextOptimizerOptions,
  type Optimization,
} from './context-optimizer';
export { cosineSimilarity, createEmbeddingProvider, embed, embedMany, euclideanDistance } from './embeddings';
export type { EmbeddingBatchResult, EmbeddingOptions, EmbeddingResult } from './embeddings';
export { createEvalResults, EvalResults, type EvalRecord, type EvalTotals } from './eval-results';
export { EvalSuite } from './eval-suite';
export { accuracyEval, performanceEval, reliabilityEval } from './evals';
export type {
  AccuracyOptions,
  EvalResult,
  PerformanceOptions,
  PerformanceResult,
  ReliabilityOptions,
} from './evals';
export { createPerformanceMonitor, PerformanceMonitor, type MetricStats } from './performance-monitor';
export { Plan, PlanStep, TodoItem, TodoList, type PlanProgress } from './plan';
export { PlanStorage } from './plan-storage';
export { PlanningAgent, type PlanningAgentOptions, type PlanResult } from './planning-agent';
export {
  createPromptExpanderAgent,
  PromptExpanderAgent,
  type ExpandResult,
  type ExpandStrategy,
} from './prompt-expander';
export {
  createQueryRewriterAgent,
  QueryRewriterAgent,
  type RewriteResult,
  type RewriteStrategy,
} from './query-rewriter';
export { createRouter, RouterAgent, type RouterAgentOptions, type RouterAgentRoute } from './router-agent';
export { TaskAgent } from './task-agent';
export { Session, SessionManager, type SessionConfig, type SessionRun, type TextMessage } from './session';
export {
  createHierarchicalSession,
  HierarchicalSession,
  type HierarchicalSessionConfig,
} from './session-tree';
