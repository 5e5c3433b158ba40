// The price list of 2027-01-04, in dollars per million tokens.

/**
 * `caching` names the rules in `cache.mjs`, and `least` is the shortest prefix that they keep. `tiers` scales
 * every rate. Above `long.above` tokens of input, `long` scales the input and output rates.
 */
export const MODELS = {
  'gpt-6-luna': {
    caching: 'breakpoints',
    least: 1024,
    rates: { input: 0.1, read: 0.01, write: 0.125, longWrite: 0.2, output: 0.5 },
    tiers: { batch: 0.5, flex: 0.5, priority: 2 },
    long: { above: 272_000, input: 2, output: 1.5 },
  },
  'gpt-4o-mini': {
    caching: 'automatic',
    least: 1024,
    rates: { input: 0.15, read: 0.075, output: 0.6 },
    tiers: { batch: 0.5, priority: 5 / 3 },
    batchRead: 0.075,
  },
  'claude-haiku-5-5': {
    caching: 'cache_control',
    least: 512,
    rates: { input: 0.1, read: 0.01, write: 0.125, longWrite: 0.2, output: 0.5 },
    tiers: { batch: 0.5 },
    long: { above: 100_000, input: 5, output: 5 },
  },
  'claude-sonnet-5-5': {
    caching: 'cache_control',
    least: 512,
    rates: { input: 2, read: 0.1, write: 2.5, longWrite: 4, output: 10 },
    tiers: { batch: 0.5 },
  },
  'gemini-3.8-flash': {
    caching: 'automatic',
    least: 4096,
    rates: { input: 1.5, read: 0.15, output: 7.5 },
    tiers: { batch: 0.5, flex: 0.5, priority: 1.8 },
  },
};

/** Automatic caches match in steps of this many tokens. OpenAI publishes it; for Gemini it is a guess. */
export const STEP = 128;

export const tokensIn = (text) => Math.ceil(Buffer.byteLength(text) / 4);

/** What one call costs. `input` includes what was read and written, and `written` includes `longWritten`. */
export function costOf(model, { input, read = 0, written = 0, longWritten = 0, output }, tier) {
  const { rates, tiers, long, batchRead } = model;
  const scale = tiers[tier] ?? 1;
  const size = input > long?.above ? long : { input: 1, output: 1 };
  const writes = written && (written - longWritten) * rates.write + longWritten * rates.longWrite;
  const reads = read * (tier === 'batch' && batchRead ? batchRead : rates.read * scale);
  const prompt = ((input - read - written) * rates.input + writes) * scale + reads;
  return (prompt * size.input + output * rates.output * scale * size.output) / 1e6;
}

/** The least that `calls`, each `{ input, output }`, can cost when `shared` tokens are the same in all. */
export function leastCost(model, calls, { shared = 0, tier } = {}) {
  const automatic = model.caching === 'automatic';
  const kept = shared < model.least ? 0 : shared - (automatic ? shared % STEP : 0);
  const total = (cached) =>
    calls.reduce((sum, call, at) => sum + costOf(model, { ...call, ...cached(at) }, tier), 0);
  const first = { written: automatic ? 0 : kept };
  return Math.min(
    total(() => ({})),
    total((at) => (at === 0 ? first : { read: kept })),
  );
}
