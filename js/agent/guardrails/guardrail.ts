import { optionError } from '../../shared/errors';
import { isObject } from '../../shared/json';
import { callable, checkArgument, checkOptions, name, oneOf, text, type Checks } from '../../shared/options';

export interface GuardrailResult {
  /** `'warning'` lets the text through, with a warning. */
  status: 'passed' | 'failed' | 'warning' | (string & {});
  /** Why. The model is told it when its answer is refused. */
  message?: string;
  /** The text to go on with, if the check passed or `onFail` is `'modify'`. */
  modifiedContent?: string;
  details?: unknown;
}

export type GuardrailCheck = (
  content: string,
) => GuardrailResult | boolean | PromiseLike<GuardrailResult | boolean>;

export interface GuardrailOptions {
  name?: string;
  /** The reason given when a failed check has no message. */
  description?: string;
  /** Default: `'block'`. `'modify'` blocks too if the check gives no `modifiedContent`. */
  onFail?: 'block' | 'warn' | 'modify';
  check: GuardrailCheck;
}

export const guardrailChecks: Checks<GuardrailOptions> = {
  name,
  description: text,
  onFail: oneOf('block', 'warn', 'modify'),
  check: callable,
};

/** One check on a prompt or an answer. */
export class Guardrail {
  readonly name: string;
  readonly description: string | undefined;
  readonly onFail: 'block' | 'warn' | 'modify';
  /** @internal Its code, or the values that it was made from. */
  identity: unknown;
  readonly #check: GuardrailCheck;

  constructor(options: GuardrailOptions) {
    checkOptions('Guardrail', options?.name, options, guardrailChecks);
    if (!options.check) throw optionError('A guardrail needs a check function.');
    this.name = options.name ?? 'guardrail';
    this.description = options.description;
    this.onFail = options.onFail ?? 'block';
    this.identity = options.check;
    this.#check = options.check.bind(options);
  }

  /** A result that says neither yes nor no is an error, never a pass. */
  async run(content: string): Promise<GuardrailResult> {
    const result = await this.#check(content);
    if (typeof result === 'boolean') return { status: result ? 'passed' : 'failed' };
    if (isObject(result) && ['passed', 'failed', 'warning'].includes(result.status)) return result;
    // The result may hold the text itself, which must not reach an error.
    const given = result === undefined || result === null ? result : `this ${typeof result}`;
    throw new TypeError(
      `"${this.name}" must give true, false or { status: 'passed' | 'failed' }, not ${given}.`,
    );
  }
}

export function guardrail(options: GuardrailOptions): Guardrail {
  return new Guardrail(options);
}

/** What a guardrail's result means for the text. */
export function effectOf(
  { onFail }: Guardrail,
  { status, modifiedContent }: GuardrailResult,
): 'pass' | 'modify' | 'warn' | 'block' {
  if ((status === 'passed' || onFail === 'modify') && typeof modifiedContent === 'string') return 'modify';
  if (status === 'passed') return 'pass';
  return status === 'warning' || onFail === 'warn' ? 'warn' : 'block';
}

export interface GuardrailReport {
  /** An agent would have let the text through. */
  passed: boolean;
  /** The text, as the guardrails left it. */
  content: string;
  results: { name: string; result: GuardrailResult }[];
}

/** Guardrails that run in the order in which they were added. It may be shared, and added to at any time. */
export class GuardrailManager {
  readonly #guardrails: Guardrail[] = [];

  add(added: Guardrail | GuardrailOptions): this {
    this.#guardrails.push(added instanceof Guardrail ? added : new Guardrail(added));
    return this;
  }

  /** Checks a text outside any agent. All of them run, also after one has blocked it. */
  async runAll(content: string): Promise<GuardrailReport> {
    checkArgument('GuardrailManager', 'what runAll() checks', content, text);
    const report: GuardrailReport = { passed: true, content, results: [] };
    for (const one of this.list()) {
      const result = await one.run(report.content);
      const effect = effectOf(one, result);
      if (effect === 'modify') report.content = result.modifiedContent!;
      if (effect === 'block') report.passed = false;
      report.results.push({ name: one.name, result });
    }
    return report;
  }

  list(): Guardrail[] {
    return [...this.#guardrails];
  }
}
