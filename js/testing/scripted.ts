import type { CustomModel, CustomModelReply, CustomModelRequest } from '../index';
import { finalError, lastText, quote } from './requests';

type Reply = string | CustomModelReply | Error;

/** An `Error` is thrown, and retried unless it has `retryable: false` or a final `status`. */
export type ScriptedReply = Reply | ((request: CustomModelRequest) => Reply | PromiseLike<Reply>);

/** Answers the calls that match, in whatever order they come. */
export interface ScriptRule {
  /** Text that the last message holds, a pattern that it matches, or a test of the whole request. */
  when: string | RegExp | ((request: CustomModelRequest) => boolean);
  reply: ScriptedReply;
  /** How many calls it is for. `Infinity` is one or more. Default: 1. */
  times?: number;
}

export interface ScriptedModel extends CustomModel {
  /** Every request so far. */
  readonly calls: readonly CustomModelRequest[];
  /** Throws if a call had no reply, or a reply had no call. */
  verify(): void;
}

interface Line extends ScriptRule {
  times: number;
  used: number;
  label: string;
}

function lineOf(step: ScriptedReply | ScriptRule, at: number): Line {
  const rule = typeof step === 'object' && step !== null && 'when' in step ? step : undefined;
  const { when, reply, times = 1 } = rule ?? { when: () => true, reply: step as ScriptedReply };
  const fits =
    typeof reply === 'object'
      ? reply instanceof Error || 'text' in (reply ?? {}) || 'toolCalls' in (reply ?? {})
      : ['string', 'function'].includes(typeof reply);
  if (!fits || !(times >= 1)) {
    throw new TypeError(
      `Step ${at + 1} of the script must be text, { text, toolCalls }, an Error, a function or { when, reply, times }.`,
    );
  }
  const about =
    rule && typeof when !== 'function'
      ? ` (for ${when})`
      : typeof reply === 'string'
        ? ` (${quote(reply)})`
        : '';
  return { when, reply, times, used: 0, label: `step ${at + 1}${about}` };
}

function matches({ when }: Line, request: CustomModelRequest): boolean {
  if (typeof when === 'function') return when(request);
  return typeof when === 'string' ? lastText(request).includes(when) : lastText(request).search(when) >= 0;
}

/** A model for `llm` that gives each call the first step of `script` that fits it and is not used up. */
export function scriptedModel(script: readonly (ScriptedReply | ScriptRule)[]): ScriptedModel {
  const lines = script.map(lineOf);
  const calls: CustomModelRequest[] = [];
  const unexpected: string[] = [];
  return {
    calls,
    async generateText(request) {
      calls.push(request);
      const line = lines.find((one) => one.used < one.times && matches(one, request));
      if (!line) {
        unexpected.push(`Unexpected call ${calls.length}: ${quote(lastText(request))}`);
        throw finalError(`The script has no reply for ${quote(lastText(request))}.`);
      }
      line.used++;
      const reply = typeof line.reply === 'function' ? await line.reply(request) : line.reply;
      if (reply instanceof Error) throw reply;
      return typeof reply === 'string' ? { text: reply } : reply;
    },
    verify() {
      const unused = lines.filter(({ used, times }) => used < (times === Infinity ? 1 : times));
      const faults = [
        ...unexpected,
        ...unused.map(
          ({ label, used, times }) =>
            `Unused: ${label}, called ${used} of ${times === Infinity ? '1 or more' : times} times`,
        ),
      ];
      if (faults.length > 0) throw new Error(`The model was not called as scripted.\n${faults.join('\n')}`);
    },
  };
}
