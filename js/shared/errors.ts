import { inspect, stripVTControlCharacters } from 'node:util';
import type { ErrorCode, Failure, SuggestedCall } from '../generated/wire';
import { plain } from './terminal';

export interface ErrorDetails {
  status?: number;
  requestId?: string;
  suggestedCalls?: SuggestedCall[];
  cause?: unknown;
}

/** Every error that this package makes. Branch on `code`, which is stable; messages may change. */
export class PraisonError extends Error {
  override name = 'PraisonError';
  readonly code: ErrorCode;
  /** The HTTP status, when a server gave one. */
  readonly status: number | undefined;
  /** The provider's id for the request, when it gave one. */
  declare readonly requestId: string | undefined;
  /** With `CALLS_SUGGESTED`: the tool calls that the model would have made. */
  declare readonly suggestedCalls: SuggestedCall[] | undefined;

  constructor(code: ErrorCode, message: string, options: ErrorDetails = {}) {
    // A message may quote a server, and is likely to be printed.
    super(plain(stripVTControlCharacters(message)), options);
    this.code = code;
    this.status = options.status;
    if (options.requestId) this.requestId = options.requestId;
    if (options.suggestedCalls) this.suggestedCalls = options.suggestedCalls;
  }
}

export function optionError(message: string): PraisonError {
  return new PraisonError('INVALID_OPTION', message);
}

/** `thrown` holds what the user's code threw, by call. */
export function fromFailure(failure: Failure, thrown?: Map<number, unknown>): PraisonError {
  const cause = failure.cause !== null && thrown?.has(failure.cause) && { cause: thrown.get(failure.cause) };
  const { code, message, status, requestId, suggested } = failure;
  return new PraisonError(code, message, {
    status: status ?? undefined,
    requestId,
    suggestedCalls: suggested,
    ...cause,
  });
}

/** The addon throws a `Failure` as JSON. Anything else from it is a panic. */
export function fromAddon(error: unknown, owner?: string): PraisonError {
  const text = describe(error);
  // Such as a schema that holds itself.
  if (error instanceof TypeError)
    return new PraisonError('INVALID_OPTION', `${owner ?? 'Team'}: ${text}`, { cause: error });
  if (!text.startsWith('{"code"')) return new PraisonError('INTERNAL', text, { cause: error });
  const failure: Failure = JSON.parse(text);
  return fromFailure(owner ? { ...failure, message: `${owner}: ${failure.message}` } : failure);
}

/** The message of whatever was thrown. */
export function describe(thrown: unknown): string {
  if (typeof thrown === 'string') return thrown;
  try {
    const message = (thrown as Error | undefined)?.message;
    return typeof message === 'string' && message ? message : inspect(thrown);
  } catch {
    return 'a value that cannot be shown was thrown';
  }
}
