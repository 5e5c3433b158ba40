// What the server holds of one run. docs/operations/workers.md describes the keys.
import { PraisonError } from '../shared/errors';
import type { Server } from './server';

export const FORMAT = '1';
/** Of the keys of a new run, as in src/store/journal/mod.rs. */
export const VERSION = 2;

/** The first three outlive a call. */
const HASHES = ['state', 'results', 'blobs', 'live', 'progress', 'failures', 'asks', 'ledger'] as const;
export type Hash = (typeof HASHES)[number];
export type Write = [command: 'HSET' | 'HDEL' | 'HINCRBY', hash: Hash, values: (string | number)[]];

/** One `submit()` of a run. */
export interface Call {
  id: string;
  team: string;
  definition: string;
  /** Tells a client that joins from one that brings other input. */
  inputDigest: string;
  keepFor: number;
  /** Absent from a call that the first release began. */
  redo?: readonly string[];
  sessionId?: string;
}

/** What a writer learns of its call. */
export interface Standing {
  /** Nothing was written, since the call has ended. */
  over: boolean;
  stop: boolean;
  cancel: boolean;
  leader: string | null;
}

const OPEN = `
if redis.call('HEXISTS', KEYS[1], 'open') == 1 then return 0 end
if redis.call('HEXISTS', KEYS[1], 'format') == 1 then redis.call('HSETNX', KEYS[1], 'version', 1) end
redis.call('UNLINK', unpack(KEYS, 3))
redis.call('PERSIST', KEYS[1])
redis.call('PERSIST', KEYS[2])
redis.call('HDEL', KEYS[1], 'summary')
redis.call('HSET', KEYS[1], 'format', ARGV[1], 'open', ARGV[2], 'call', ARGV[3], 'decisions', ARGV[4], 'undecided', ARGV[6])
redis.call('HSET', KEYS[4], 'input', ARGV[5])
return 1`;

// A write after the call's end would make a key that never expires.
const WRITE = `
if redis.call('HGET', KEYS[1], 'open') ~= ARGV[1] then return false end
local at = 2
while at < #ARGV do
  local last = at + 2 + tonumber(ARGV[at + 2])
  redis.call(ARGV[at], KEYS[tonumber(ARGV[at + 1])], unpack(ARGV, at + 3, last))
  at = last + 1
end
return redis.call('HMGET', KEYS[4], 'stop', 'cancel', 'leader')`;

const CLOSE = `
if redis.call('HGET', KEYS[1], 'open') ~= ARGV[1] then return 0 end
if ARGV[2] ~= '' and redis.call('HGET', KEYS[4], 'leader') ~= ARGV[2] then return 0 end
redis.call('HDEL', KEYS[1], 'open')
redis.call('HSET', KEYS[1], 'summary', ARGV[3])
redis.call('UNLINK', unpack(KEYS, 4))
for at = 1, 3 do redis.call('PEXPIRE', KEYS[at], ARGV[4]) end
return 1`;

/** Lua can unpack only so many. It is even, so that no field is parted from its value. */
const MOST_VALUES = 2000;

export class RunStore {
  readonly server: Server;
  readonly runId: string;
  readonly #keys: string[];

  constructor(server: Server, runId: string) {
    this.server = server;
    this.runId = runId;
    this.#keys = HASHES.map((hash) => this.key(hash));
  }

  key(hash: Hash): string {
    return `${this.server.prefix}:run:${this.runId}:${hash}`;
  }

  async read(hash: Hash, fields: string[]): Promise<(string | null)[]> {
    return fields.length === 0 ? [] : this.server.redis.hmget(this.key(hash), ...fields);
  }

  readAll(hash: Hash): Promise<Record<string, string>> {
    return this.server.redis.hgetall(this.key(hash));
  }

  /** The latest call, and its summary once it has ended. `undefined` if the server knows no such run. */
  async latest(): Promise<{ call: Call; summary: string | null } | undefined> {
    const [format, call, summary] = await this.read('state', ['format', 'call', 'summary']);
    if (!format) return undefined;
    if (format === FORMAT) return { call: JSON.parse(call!), summary: summary ?? null };
    const message = `Run "${this.runId}" is stored in format ${format}, and this version reads ${FORMAT}. Upgrade praisonai.`;
    throw new PraisonError('STORE_FAILED', message);
  }

  /** How the run's keys are made. Its first leader decides, and one of version 1 leaves no word of that. */
  async version(call: string): Promise<number> {
    const [stored] = await this.read('state', ['version']);
    if (stored) return Number(stored);
    const version = (await this.server.redis.exists(this.key('results'), this.key('failures'))) ? 1 : VERSION;
    await this.write(call, ['HSET', 'state', ['version', version]]);
    return version;
  }

  /** Says whether it did, which it does not while another call is open. */
  async open(call: Call, input: string, decisions: string, undecided: string): Promise<boolean> {
    return (
      (await this.server.run(OPEN, this.#keys, [
        FORMAT,
        call.id,
        JSON.stringify(call),
        decisions,
        input,
        undecided,
      ])) === 1
    );
  }

  /** All or nothing. */
  async write(call: string, ...writes: Write[]): Promise<Standing> {
    const parts: (string | number)[] = [call];
    for (const [command, hash, values] of writes) {
      for (let from = 0; from < values.length; from += MOST_VALUES) {
        const some = values.slice(from, from + MOST_VALUES);
        parts.push(command, HASHES.indexOf(hash) + 1, some.length, ...some);
      }
    }
    const flags = (await this.server.run(WRITE, this.#keys, parts)) as (string | null)[] | null;
    return {
      over: !flags,
      stop: Boolean(flags?.[0]),
      cancel: Boolean(flags?.[1]),
      leader: flags?.[2] ?? null,
    };
  }

  /** Starts the run's time to expiry. A `leader` that has been replaced closes nothing. */
  async close({ id, keepFor }: Call, summary: string, leader = ''): Promise<void> {
    await this.server.run(CLOSE, this.#keys, [id, leader, summary, keepFor]);
  }
}
