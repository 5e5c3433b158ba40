// Where the jobs of a run meet to keep to one budget and one rate limit. The engine makes the decisions.
import type { RunStore } from './run-store';
import type { Server } from './server';

/** The field that sums the jobs that have ended. */
const ENDED = 'ended';

// What a dead worker had reserved may have been billed.
const RETIRE = `
if ARGV[2] ~= '' and redis.call('HGET', KEYS[2], 'holder:' .. ARGV[1]) ~= ARGV[2] then return end
redis.call('HDEL', KEYS[2], 'holder:' .. ARGV[1])
local part = redis.call('HGET', KEYS[1], ARGV[1])
if not part then return end
part = cjson.decode(part)
local all = cjson.decode(redis.call('HGET', KEYS[1], '${ENDED}') or '{"spent":[0,0,0]}')
for at = 1, 3 do all.spent[at] = all.spent[at] + part.spent[at] + part.reserved[at] end
if part.worst ~= cjson.null then
  local known = all.worst or part.worst
  all.worst = { math.max(known[1], part.worst[1]), math.max(known[2], part.worst[2]) }
end
redis.call('HSET', KEYS[1], '${ENDED}', cjson.encode(all))
redis.call('HDEL', KEYS[1], ARGV[1])`;

const EXCHANGE = `
if redis.call('HGET', KEYS[2], 'holder:' .. ARGV[1]) ~= ARGV[2] then return false end
redis.call('HDEL', KEYS[1], ARGV[1])
local others = redis.call('HVALS', KEYS[1])
redis.call('HSET', KEYS[1], ARGV[1], ARGV[3])
return others`;

// A clock may lag by 20 ms, which makes up for timers that fire late.
const PACE = `
local time = redis.call('TIME')
local now = time[1] + time[2] / 1e6
local due = redis.call('HMGET', KEYS[1], '1', '2')
for at = 1, 2 do due[at] = math.max(tonumber(due[at]) or now, now - 0.02) end
local wait = math.max(due[1], due[2]) - now
if ARGV[3] == 'true' and wait > 0 then return tostring(wait) end
for at = 1, 2 do redis.call('HSET', KEYS[1], tostring(at), due[at] + ARGV[at]) end
redis.call('EXPIRE', KEYS[1], math.ceil(math.max(wait, 0) + math.max(ARGV[1], ARGV[2], 0)) + 1)
return '0'`;

/** A job's part of the budget. Only the latest worker to be given the job may draw on it. */
export class LedgerPart {
  readonly #store: RunStore;
  readonly #job: string;
  readonly #holder = crypto.randomUUID();

  constructor(store: RunStore, job: string) {
    this.#store = store;
    this.#job = job;
  }

  async take(call: string): Promise<void> {
    await Promise.all([
      retireLedger(this.#store, this.#job),
      this.#store.write(call, ['HSET', 'live', [`holder:${this.#job}`, this.#holder]]),
    ]);
  }

  /** Publishes it, and then gives the other parts. `undefined` if it is no longer this worker's. */
  async exchange(own: unknown): Promise<unknown[] | undefined> {
    const others = await run(EXCHANGE, this.#store, this.#job, this.#holder, JSON.stringify(own));
    return (others as string[] | null)?.map((json) => JSON.parse(json));
  }

  async retire(): Promise<void> {
    await run(RETIRE, this.#store, this.#job, this.#holder);
  }
}

/** For a job that no worker is doing, whoever held it. */
export async function retireLedger(store: RunStore, job: string): Promise<void> {
  await run(RETIRE, store, job, '');
}

function run(script: string, store: RunStore, ...values: string[]): Promise<unknown> {
  return store.server.run(script, [store.key('ledger'), store.key('live')], values);
}

export async function pace(server: Server, model: string, seconds: number[], ask: boolean): Promise<number> {
  return Number(await server.run(PACE, [`${server.prefix}:pace:${model}`], [...seconds, String(ask)]));
}
