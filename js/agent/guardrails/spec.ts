import type { Callbacks } from '../../native/callbacks';
import type { Callback, Guardrails, Screening, ToScreen } from '../../generated/wire';
import { isObject } from '../../shared/json';
import { callable, check, type Check } from '../../shared/options';
import { isPlain } from '../../model/schema';
import { warn } from '../../shared/terminal';
import { effectOf, Guardrail, GuardrailManager, type GuardrailCheck } from './guardrail';

export type GuardrailSet = Guardrail | GuardrailManager | GuardrailCheck | readonly GuardrailSet[];

/** A set by itself checks answers. */
export type GuardrailsOption = GuardrailSet | { input?: GuardrailSet; output?: GuardrailSet };

function isSet(value: unknown): value is GuardrailSet {
  if (Array.isArray(value)) return value.every(isSet);
  return value instanceof Guardrail || value instanceof GuardrailManager || callable.test(value);
}

export const guardrailsCheck: Check = check('guardrails, or { input, output } with guardrails', (value) => {
  const isSide = ([key, set]: [string, unknown]): boolean =>
    ['input', 'output'].includes(key) && isSet(set ?? []);
  // A promise or another library's object has no keys, and would guard nothing.
  const sides = isObject(value) && (Object.keys(value).length > 0 || isPlain(value));
  return isSet(value) || (sides && Object.entries(value).every(isSide));
});

export function guardsOutput(option: GuardrailsOption | undefined): boolean {
  return Boolean(sidesOf(option).output);
}

export function guardrailsSpec(
  option: GuardrailsOption | undefined,
  callbacks: Callbacks,
): Guardrails | undefined {
  if (!option) return undefined;
  const { input, output } = sidesOf(option);
  const side = (set: GuardrailSet | undefined): Callback<ToScreen, Screening>[] =>
    set ? [callbacks.add((request: ToScreen) => screen(set, request))] : [];
  return { input: side(input), output: side(output) };
}

export function sidesOf(option: GuardrailsOption | undefined): {
  input?: GuardrailSet;
  output?: GuardrailSet;
} {
  return isSet(option) ? { output: option } : (option ?? {});
}

export function flatten(set: GuardrailSet): Guardrail[] {
  if (set instanceof Guardrail) return [set];
  if (set instanceof GuardrailManager) return set.list();
  return typeof set === 'function'
    ? [new Guardrail({ name: set.name || undefined, check: set })]
    : set.flatMap(flatten);
}

async function screen(set: GuardrailSet, { text: given, only }: ToScreen): Promise<Screening> {
  let content = given;
  for (const guardrail of flatten(set).filter((_, at) => at === (only ?? at))) {
    const result = await guardrail.run(content);
    const effect = effectOf(guardrail, result);
    if (effect === 'modify') content = result.modifiedContent!;
    if (effect === 'modify' || effect === 'pass') continue;
    const reason = `${result.message ?? guardrail.description ?? 'it did not pass'} (${guardrail.name})`;
    if (effect === 'warn') warn(`A guardrail warns: ${reason}`);
    else return { blocked: reason };
  }
  return content === given ? 'passed' : { changed: content };
}
