// Answers one model request, live or in a batch, and keeps the bill.

import { promptCache } from './cache.mjs';
import { MODELS, costOf, leastCost, tokensIn } from './prices.mjs';
import { readPrompt } from './prompts.mjs';

/** The tiers that a request may name, and how each is billed. */
const TIERS = {
  openai: { auto: 'standard', default: 'standard', flex: 'flex', priority: 'priority', fast: 'priority' },
  anthropic: { auto: 'standard', standard_only: 'standard' },
  gemini: { unspecified: 'standard', standard: 'standard', flex: 'flex', priority: 'priority' },
};
const COUNTS = ['input', 'read', 'written', 'longWritten', 'output', 'reasoning'];

export const providerOf = (format) => (format === 'chat' || format === 'responses' ? 'openai' : format);

const invalid = (message) => ({ failure: { status: 400, message } });

function outputOf({ text, commentary = '', calls, thought = '', reasoningTokens = tokensIn(thought) }) {
  const said = text + commentary + calls.map((call) => call.name + call.arguments).join('');
  return { output: tokensIn(said) + reasoningTokens, reasoning: reasoningTokens };
}

export function meter({ script = 'ok', models, keyOf = ({ prompt }) => prompt, record = true }, now) {
  const known = { ...MODELS, ...models };
  const modelOf = (name) => known[name] ?? known[name?.replace(/-\d{4}-?\d\d-?\d\d$/, '')];
  const lookUp = promptCache(now);
  const requests = [];
  const charges = [];
  let seen = 0;

  const replyTo = (request) =>
    typeof script === 'function'
      ? script(request)
      : ([script].flat()[request.index] ?? [script].flat().at(-1));

  async function attempt(request, { cold, wait }) {
    const { format, body, batch } = request;
    const model = modelOf(request.model);
    if (!model) return { failure: { status: 404, message: `The model ${request.model} does not exist.` } };
    let read;
    try {
      read = readPrompt(format, body);
    } catch (error) {
      return invalid(`Malformed request: ${error.message}`);
    }
    Object.assign(request, { prompt: read.prompt, last: read.last });

    const asked = body.service_tier ?? body.serviceTier;
    const tier = asked ? TIERS[providerOf(format)][asked] : 'standard';
    if (tier !== 'standard' && !model.tiers[tier])
      return invalid(`Invalid service tier ${asked} for this model.`);
    const warms = body.max_tokens === 0 || body.prompt_cache_options?.prewarm === true;
    if (batch && (body.stream || warms))
      return invalid('A request in a batch cannot stream or only warm the cache.');
    const { fault, commit, ...cached } = lookUp(request, read.blocks, model, cold);
    if (fault) return invalid(fault);

    const reply = warms ? { ending: format === 'anthropic' ? 'limit' : undefined } : await replyTo(request);
    if (typeof reply === 'function') return { raw: reply };
    if (reply.status || reply.lost) return { failure: reply };
    await wait?.();
    commit();

    const turn = { text: '', calls: [], ...(typeof reply === 'string' ? { text: reply } : reply) };
    request.tier = batch ? 'batch' : (turn.tier ?? tier);
    request.usage = { input: read.input, ...cached, ...outputOf(turn) };
    request.usd = costOf(model, request.usage, request.tier);
    charges.push({
      model,
      usage: request.usage,
      usd: request.usd,
      batch,
      key: warms ? undefined : keyOf(request),
    });
    return { turn };
  }

  /** The usage of each distinct prompt, by model. */
  function distinct() {
    const byModel = new Map();
    for (const { model, key, usage } of charges.filter((charge) => charge.key !== undefined)) {
      if (!byModel.has(model)) byModel.set(model, new Map());
      byModel.get(model).set(key, { input: usage.input, output: usage.output });
    }
    return [...byModel];
  }
  const least = (options) =>
    distinct().reduce((sum, [model, calls]) => sum + leastCost(model, [...calls.values()], options), 0);

  return {
    requests,
    seen: () => seen,
    least,
    /** Resolves to the `turn` that was billed, a `failure`, or a `raw` reply. */
    answer(request, conditions) {
      request.index = seen++;
      if (record) requests.push(request);
      return attempt(request, conditions);
    },
    bill() {
      const sum = (of) => charges.reduce((total, charge) => total + of(charge), 0);
      return {
        usd: sum(({ usd }) => usd),
        listUsd: least(),
        calls: charges.length,
        batchCalls: charges.filter(({ batch }) => batch).length,
        ...Object.fromEntries(COUNTS.map((name) => [name, sum(({ usage }) => usage[name])])),
      };
    },
    timesBilled() {
      const times = new Map();
      for (const { key } of charges) if (key !== undefined) times.set(key, (times.get(key) ?? 0) + 1);
      return times;
    },
  };
}
