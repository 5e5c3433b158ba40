// Writes src/model/prices/table.tsv from the data of the genai-prices crate, as its prices stand today:
//   node scripts/prices.mjs <the crate's folder>
// The crate itself decodes all of its data on first use, which every short program would pay for.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** Our name for each. Left out are those whose price depends on more than the model's name. */
const PROVIDERS = {
  openai: 'openai',
  anthropic: 'anthropic',
  google: 'google',
  groq: 'groq',
  deepseek: 'deepseek',
  mistral: 'mistral',
  'x-ai': 'xai',
  together: 'together',
  baseten: 'baseten',
  cerebras: 'cerebras',
  cohere: 'cohere',
  fireworks: 'fireworks',
  moonshotai: 'moonshot',
};
const RATES = {
  input: 'input_mtok',
  output: 'output_mtok',
  cachedInput: 'cache_read_mtok',
  cacheWrite: 'cache_write_mtok',
  cacheWrite1h: 'cache_write_1h_mtok',
};
/** Not text models, or not served by the API that their provider's name stands for. */
const LEFT_OUT = {
  openai: /oss|audio|realtime|image|tts|transcribe|search|^ft:|\.ft-/,
  google: /claude|gemma|image|tts|live|audio/,
};

const read = (name) => readFileSync(join(process.argv[2], name), 'utf8');
const today = new Date().toISOString().slice(0, 10);
const hasBegun = ({ constraint }) => (constraint?.start_date ?? '') <= today;
const minutes = (time) => Number(time.slice(0, 2)) * 60 + Number(time.slice(3, 5));

function namesIn(rule) {
  const name = rule.equals ?? rule.starts_with ?? rule.contains ?? rule.ends_with;
  return name ? [name] : (rule.or ?? rule.and ?? []).flatMap(namesIn);
}

/** The rates for a prompt of more than `tokens`, with those for yet longer ones. */
function ratesOf(prices, tokens = 0) {
  const at = (rate) => rate?.tiers?.findLast(({ start }) => start <= tokens)?.price ?? rate?.base ?? rate;
  const rates = Object.fromEntries(Object.entries(RATES).map(([ours, theirs]) => [ours, at(prices[theirs])]));
  const starts = Object.values(RATES).flatMap((key) => prices[key]?.tiers?.map(({ start }) => start) ?? []);
  const next = Math.min(...starts.filter((start) => start > tokens));
  return next === Infinity ? rates : { ...rates, above: [next, ratesOf(prices, next)] };
}

/** Some tiers are given only in words, as a multiple. */
function scaled({ above, ...rates }, factor) {
  if (!factor) return undefined;
  const own = Object.entries(rates).map(([name, rate]) => [name, rate && Number((rate * factor).toFixed(9))]);
  return { ...Object.fromEntries(own), above: above && [above[0], scaled(above[1], factor)] };
}

function priceOf(provider, { prices, price_variants: variants = [], price_comments: comments }) {
  const all = Array.isArray(prices) ? prices.filter(hasBegun) : [{ prices }];
  const from = all.findLastIndex(({ constraint }) => !constraint?.start_time);
  const standard = all[from].prices;
  if (!standard.input_mtok || !standard.output_mtok || standard.requests_kcount) return undefined;
  const tier = (name) => {
    const own = variants.filter((one) => hasBegun(one) && Object.values(one.when).join() === name);
    return own[0] && ratesOf(Object.assign({}, standard, ...own.toReversed().map((one) => one.prices)));
  };
  const hours = all.slice(from + 1).map(({ constraint, prices: rates }) => {
    return [minutes(constraint.start_time), minutes(constraint.end_time), ratesOf(rates)];
  });
  return {
    ...ratesOf(standard),
    batch: tier('batch'),
    // Gemini's flex tier costs what its batches do, and Groq's what its usual calls do.
    flex: tier('flex') ?? { google: tier('batch'), groq: ratesOf(standard) }[provider],
    priority: tier('priority') ?? scaled(ratesOf(standard), /Priority tier is ([\d.]+)x/.exec(comments)?.[1]),
    hours: hours.length > 0 ? hours : undefined,
  };
}

const lines = JSON.parse(read('data/prices.json')).flatMap(({ id, models }) => {
  const provider = PROVIDERS[id];
  return (provider ? models : []).flatMap((model) => {
    const price = !LEFT_OUT[provider]?.test(model.id) && priceOf(provider, model);
    const names = new Set(namesIn(model.match).map((name) => name.toLowerCase()));
    // An id that another model's rule names is that model's.
    const isTaken = models.some((other) => namesIn(other.match).includes(model.id));
    if (!isTaken) names.add(model.id.toLowerCase());
    return price ? [`${provider}\t ${[...names].join(' ')} \t${JSON.stringify(price)}`] : [];
  });
});
const version = /^version = "(.+)"/m.exec(read('Cargo.toml'))[1];
const head = [
  `US dollars for a million tokens, as of ${today}. Written by scripts/prices.mjs.`,
  `From genai-prices ${version} (https://github.com/pydantic/genai-prices), under this licence:`,
  ...read('LICENSE').trim().split('\n'),
];
const text = [...head.map((line) => `# ${line}`.trim()), ...lines, ''].join('\n');
writeFileSync(new URL('../src/model/prices/table.tsv', import.meta.url), text);
