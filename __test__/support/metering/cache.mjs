// The three kinds of prompt cache. An entry is the digest of a prefix, with the time at which it lapses.

import { createHash } from 'node:crypto';
import { STEP } from './prices.mjs';

const MINUTE = 60_000;
const LIVES = { '5m': 5, '30m': 30, '1h': 60, '12h': 720, '24h': 1440 };
const LONG_LIVES = new Set(['1h', '12h']);
const MOST_WRITES = 4;
/** How many blocks Anthropic searches, from a breakpoint backwards. */
const LOOKBACK = 20;

/** A place at the end of each block. */
function blockEnds(name, blocks) {
  const hash = createHash('sha1').update(name);
  return blocks.map(({ role, text, end, mark }) => {
    hash.update(`\0${role}\0`).update(text);
    return { key: hash.copy().digest('latin1'), end, mark };
  });
}

/** A place at every step of tokens from `least` on, wherever in a block it falls. */
function steps(name, blocks, least) {
  const hash = createHash('sha1').update(name);
  const places = [];
  let next = least;
  for (const { role, text, tokens, end, media } of blocks) {
    const bytes = Buffer.from(text);
    let from = 0;
    hash.update(`\0${role}\0`);
    for (; next <= end; next += STEP) {
      const to = media ? bytes.length : (next - end + tokens) * 4;
      places.push({ key: hash.update(bytes.subarray(from, to)).copy().digest('latin1'), end: next });
      from = to;
    }
    hash.update(bytes.subarray(from));
  }
  return places;
}

/** Each gives the places at which a request `reads` and `writes`, or the `fault` for which it is refused. */
const RULES = {
  automatic({ model, body }, blocks, least) {
    if (body.prompt_cache_options || blocks.some(({ mark }) => mark)) {
      return { fault: `Cache options and breakpoints are not supported on ${model}.` };
    }
    const ttl = body.prompt_cache_retention === '24h' ? '24h' : '5m';
    const places = steps(model, blocks, least);
    return { reads: places, writes: places.map((place) => ({ ...place, ttl })), free: true };
  },

  breakpoints({ model, body, format }, blocks) {
    const { mode = 'implicit', ttl = '30m', prewarm } = body.prompt_cache_options ?? {};
    const known = ttl === '30m' || (ttl === '12h' && format === 'responses');
    if (!known || !['implicit', 'explicit'].includes(mode) || (prewarm && format !== 'responses')) {
      return { fault: 'Invalid prompt_cache_options.' };
    }
    const places = blockEnds(model, blocks);
    const marked = places.filter(({ mark }) => mark);
    if (marked.some(({ mark }) => mark.mode !== 'explicit'))
      return { fault: 'Invalid prompt_cache_breakpoint.' };
    const breakpoints = mode === 'explicit' ? marked : [...marked, places.at(-1)];
    return {
      reads: mode === 'explicit' ? marked : places,
      writes: breakpoints.slice(-MOST_WRITES).map((place) => ({ ...place, ttl: place.mark?.ttl ?? ttl })),
    };
  },

  cache_control({ model, body }, blocks) {
    const places = blockEnds(model, blocks);
    places.at(-1).mark ??= body.cache_control;
    const writes = places
      .filter(({ mark }) => mark)
      .map((place) => ({ ...place, ttl: place.mark.ttl ?? '5m' }));
    if (writes.length > MOST_WRITES) {
      return { fault: `At most ${MOST_WRITES} blocks may have cache_control. Found ${writes.length}.` };
    }
    if (writes.some(({ mark, ttl }) => mark.type !== 'ephemeral' || !['5m', '1h'].includes(ttl))) {
      return { fault: 'Invalid cache_control.' };
    }
    if (writes.some(({ ttl }, at) => ttl === '1h' && writes[at - 1]?.ttl === '5m')) {
      return { fault: 'A cache_control of 1h must not come after one of 5m.' };
    }
    const reads = places.filter((_, at) => places.slice(at, at + LOOKBACK).some(({ mark }) => mark));
    return { reads, writes };
  },
};

export function promptCache(now) {
  const entries = new Map();
  const alive = ({ key }) => entries.get(key)?.until > now();
  const keep = (key, life) => entries.set(key, { life, until: now() + life });

  /** What a request reads and writes. Its writes can be read once `commit` is called. A `cold` one finds nothing. */
  return function lookUp(request, blocks, { caching, least }, cold) {
    const { fault, reads, writes, free } = RULES[caching](request, blocks, least);
    if (fault) return { fault };
    const hit = cold ? undefined : reads.findLast(alive);
    const read = hit?.end ?? 0;
    const kept = writes.filter(({ end }) => end >= least);
    const beyondHit = (place) => (free || !place ? 0 : Math.max(0, place.end - read));
    return {
      read,
      written: beyondHit(kept.at(-1)),
      longWritten: beyondHit(kept.findLast(({ ttl }) => LONG_LIVES.has(ttl))),
      commit() {
        if (hit) keep(hit.key, entries.get(hit.key).life);
        for (const place of kept) {
          const paidFor = free || place.end > read;
          if (paidFor) keep(place.key, LIVES[place.ttl] * MINUTE);
          else if (alive(place)) keep(place.key, entries.get(place.key).life);
        }
      },
    };
  };
}
