// The option `approval`, as an `approve` function for `autonomy`. It is loaded at the first tool call.
import { createInterface } from 'node:readline';
import type { SuggestedCall } from '../generated/wire';
import { unlessAborted } from '../shared/abort';
import { isRecord } from '../shared/json';
import { oneLine } from '../shared/terminal';

export interface ApprovalOptions {
  /** Tools that run unasked, by name. `*` stands for any text. */
  autoApprove?: readonly string[];
  /** Tools that never run. This wins over `autoApprove`. */
  autoDeny?: readonly string[];
  /** Decides the other calls. Only `true` is a yes. Default: a question at the terminal. */
  handler?: (call: SuggestedCall, options: { signal: AbortSignal }) => boolean | Promise<boolean>;
  /** Milliseconds after which no answer is a no. Default: none. */
  timeout?: number;
}

export type Approval = boolean | readonly string[] | ApprovalOptions;

function matches(tool: string, patterns: readonly string[] | undefined, flags?: string): boolean {
  const sources = (patterns ?? []).map((one) => one.replace(/[^\w*]/g, '\\$&').replaceAll('*', '.*'));
  return sources.some((source) => new RegExp(`^${source}$`, flags).test(tool));
}

export async function decide(
  agent: string,
  approval: Approval,
  call: SuggestedCall,
  cancelled: AbortSignal,
): Promise<boolean> {
  const { autoApprove, autoDeny, handler, timeout }: ApprovalOptions = isRecord(approval) ? approval : {};
  // A loose match only ever errs towards asking or refusing.
  const listed = Array.isArray(approval) ? approval.map((word) => `*${word}*`) : ['*'];
  if (matches(call.tool, autoDeny, 'i')) return false;
  if (matches(call.tool, autoApprove) || !matches(call.tool, listed, 'i')) return true;
  const late = new AbortController();
  const timer = timeout ? setTimeout(() => late.abort(), timeout) : undefined;
  const signal = AbortSignal.any([cancelled, late.signal]);
  try {
    return await unlessAborted(signal, async () =>
      handler ? handler(call, { signal }) : askAtTerminal(agent, call, signal),
    );
  } catch (error) {
    if (late.signal.aborted) return false;
    throw error;
  } finally {
    clearTimeout(timer);
  }
}

/** One line of input must answer one question, so each waits for the one before. */
let lastQuestion: Promise<unknown> | undefined;

function askAtTerminal(agent: string, call: SuggestedCall, signal: AbortSignal): Promise<boolean> {
  if (!process.stdin.isTTY) {
    throw new Error(
      `approval has no terminal to ask at about "${call.tool}". Give it a handler, or pause a run that has a runId with autonomy: 'auto_edit'.`,
    );
  }
  const question = oneLine(
    `Agent "${agent}" wants to call ${call.tool}(${call.arguments}). Allow it? [y/N] `,
  );
  const answer = Promise.allSettled([lastQuestion]).then(async () => {
    if (signal.aborted || process.stdin.readableEnded) return false;
    const lines = createInterface({ input: process.stdin, terminal: false, signal });
    process.stderr.write(question);
    for await (const line of lines) {
      lines.close();
      return /^y(es)?$/i.test(line.trim());
    }
    return false;
  });
  lastQuestion = answer;
  return answer;
}
