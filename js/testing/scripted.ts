import { types } from 'node:util';
import type { CustomModel, CustomModelReply, CustomModelRequest } from '../index';
import { isError } from '../shared/json';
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
  /** Throws if a call had no reply, a reply had no call, or a function of the script threw. */
  verify(): void;
}

interface Line extends ScriptRule {
  times: number;
  used: number;
  label: string;
}

const RULE_KEYS = ['when', 'reply', 'times'];
const REPLY_KEYS = ['text', 'toolCalls', 'finishReason', 'usage'];

function refuseOtherKeys(value: unknown, known: string[], at: number): void {
  if (typeof value !== 'object' || value === null || isError(value)) return;
  const other = Object.keys(value).find((key) => !known.includes(key));
  if (other === undefined) return;
  throw new TypeError(
    `Step ${at + 1} of the script has "${other}", which is not one of ${known.join(', ')}.`,
  );
}

function lineOf(step: ScriptedReply | ScriptRule, at: number): Line {
  const rule = typeof step === 'object' && step !== null && 'when' in step ? step : undefined;
  const { when, reply, times = 1 } = rule ?? { when: () => true, reply: step as ScriptedReply };
  const fits =
    typeof reply === 'object'
      ? isError(reply) || 'text' in (reply ?? {}) || 'toolCalls' in (reply ?? {})
      : ['string', 'function'].includes(typeof reply);
  if (!fits || !(times >= 1)) {
    throw new TypeError(
      `Step ${at + 1} of the script must be text, { text, toolCalls }, an Error, a function or { when, reply, times }.`,
    );
  }
  refuseOtherKeys(rule, RULE_KEYS, at);
  refuseOtherKeys(reply, REPLY_KEYS, at);
  if (!['string', 'function'].includes(typeof when) && !types.isRegExp(when)) {
    throw new TypeError(`Step ${at + 1} of the script needs text, a pattern or a function as "when".`);
  }
  const about =
    rule && typeof when !== 'function'
      ? ` (for ${when})`
      : typeof reply === 'string'
        ? ` (${quote(reply)})`
        : '';
  return { when, reply, times, used: 0, label: `step ${at + 1}${about}` };
}

function matches({ when, label }: Line, request: CustomModelRequest): boolean {
  if (typeof when === 'function') {
    const verdict: unknown = when(request);
    if (!types.isPromise(verdict)) return Boolean(verdict);
    // The mistake to report is the promise, not how it ends.
    verdict.catch(() => {});
    throw new TypeError(`The "when" of ${label} must give true or false, not a promise.`);
  }
  return typeof when === 'string' ? lastText(request).includes(when) : lastText(request).search(when) >= 0;
}

/** A model for `llm` that gives each call the first step of `script` that fits it and is not used up. */
export function scriptedModel(script: readonly (ScriptedReply | ScriptRule)[]): ScriptedModel {
  const lines = script.map(lineOf);
  const calls: CustomModelRequest[] = [];
  const unexpected: string[] = [];
  /** What the script's own functions throw is a fault of the test, not a failure of the model. */
  const fail = (call: number, cause: unknown): never => {
    const message = `The script threw on call ${call}: ${isError(cause) ? cause.message : String(cause)}`;
    unexpected.push(message);
    throw Object.assign(finalError(message), { cause });
  };
  const replyTo = async (request: CustomModelRequest): Promise<Reply> => {
    const line = lines.find((one) => one.used < one.times && matches(one, request));
    if (!line) {
      unexpected.push(`Unexpected call ${calls.length}: ${quote(lastText(request))}`);
      return finalError(`The script has no reply for ${quote(lastText(request))}.`);
    }
    line.used++;
    return typeof line.reply === 'function' ? line.reply(request) : line.reply;
  };
  return {
    calls,
    acceptsFiles: true,
    async generateText(request) {
      const call = calls.push(request);
      const reply = await replyTo(request).catch((cause: unknown) => fail(call, cause));
      if (isError(reply)) throw reply;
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
