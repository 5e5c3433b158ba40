// The settings that each provider of the AI SDK takes in its own `providerOptions`.
import { isRecord, merged } from '../shared/json';
import { notice } from '../shared/terminal';
import type { ModelTuning } from './llm-config';

type Named = (value: string) => object | undefined;

const openai: Record<string, Named> = {
  reasoning: (reasoningEffort) => ({ reasoningEffort }),
  serviceTier: (serviceTier) => ({ serviceTier }),
};

/** By the provider's name. */
const NAMED: Record<string, Record<string, Named>> = {
  openai,
  azure: openai,
  anthropic: {
    reasoning: (level) =>
      level === 'none'
        ? { thinking: { type: 'disabled' } }
        : { thinking: { type: 'adaptive' }, effort: level === 'minimal' ? 'low' : level },
  },
  google: {
    reasoning: (level) => ({
      thinkingConfig: level === 'none' ? { thinkingBudget: 0 } : { thinkingLevel: level },
    }),
    serviceTier: (tier) => ({ serviceTier: tier === 'default' ? 'standard' : tier }),
  },
};

export function tuningOptions(
  settings: ModelTuning,
  { provider, modelId }: { provider: string; modelId: string },
): object {
  // Vercel's gateway has the provider in the model's name.
  const [vendor = ''] = (provider === 'gateway' ? modelId : provider).split(/[./]/);
  let named = {};
  for (const setting of ['reasoning', 'serviceTier'] as const) {
    const value = settings[setting];
    const fields = value && NAMED[vendor]?.[setting]?.(value);
    if (fields) named = merged(named, { [vendor]: fields });
    else if (value) {
      const message = `${setting} is not sent to ${modelId}, whose provider has no known name for it. Use providerOptions.`;
      notice(`llm.${modelId}.${setting}`, message);
    }
  }
  const { providerOptions = {} } = settings;
  const stray = Object.keys(providerOptions).find((name) => !isRecord(providerOptions[name]));
  if (stray) {
    const message = `providerOptions.${stray} would be ignored. An AI SDK model takes them by provider, as in { ${vendor}: { ${stray} } }.`;
    throw Object.assign(new Error(message), { retryable: false });
  }
  return merged(named, providerOptions);
}
