// Chooses the backend for a URL. No message quotes the URL, since it may hold a password.
import { resolve } from 'node:path';
import { optionError } from '../../shared/errors';
import type { Backend } from './backend';
import { Postgres } from './postgres';
import { Redis } from './redis';
import { sqlite } from './sqlite';

export interface Target {
  /** The URL without its user, password and query. */
  location: string;
  secrets: string[];
  backend: Backend;
}

/** Each takes what follows the scheme's colon. */
const SERVERS = new Map<string, (rest: string) => Backend>([
  ['postgres', (rest) => new Postgres(`postgres:${rest}`)],
  ['postgresql', (rest) => new Postgres(`postgres:${rest}`)],
  ['redis', (rest) => new Redis(`redis:${rest}`)],
  ['rediss', (rest) => new Redis(`rediss:${rest}`)],
  ['valkey', (rest) => new Redis(`redis:${rest}`)],
  ['valkeys', (rest) => new Redis(`rediss:${rest}`)],
]);

/** Vendors' own HTTP drivers, and the scheme that reaches the same database. */
const HOSTED = new Map([
  ['neon', 'postgres'],
  ['upstash', 'rediss'],
]);

// An "@" anywhere later means that a password was cut short by a character that needed escaping.
const SERVER_URL = /^\/\/(?:[^:/?#]*(?::(?<password>[^/?#]*))?@)?(?<place>[^?#@]*)(?<query>\?[^#@]*)?$/;

/** In `sqlite:///C:/chats.db`, the third slash is no part of the path. */
const BEFORE_PATH = process.platform === 'win32' ? /^\/\/(\/(?=[a-z]:))?/i : /^\/\//;

export function targetOf(url: string): Target {
  const [, written = '', rest = ''] = /^([a-z\d+]*):(.*)$/is.exec(url) ?? [];
  const scheme = written.toLowerCase();
  if (url === ':memory:' || (scheme === 'memory' && /^(\/\/)?$/.test(rest))) return embedded(':memory:');
  if (scheme === 'sqlite') return embedded(rest.replace(BEFORE_PATH, ''));
  const server = SERVERS.get(scheme);
  if (server) return remote(scheme, rest, server);
  if (HOSTED.has(scheme)) {
    throw optionError(
      `db(): ${scheme}:// needs that vendor's hosted API, which is not supported. Use the database's ${HOSTED.get(scheme)}:// URL.`,
    );
  }
  throw optionError(
    'db(): the URL must be memory:, or begin with sqlite:, postgres://, redis:// or rediss://.',
  );
}

function embedded(file: string): Target {
  if (file === '' || /[?\0]/.test(file)) {
    throw optionError('db(): sqlite: must be followed by a path and no query, as in sqlite:./chats.db.');
  }
  // An absolute path is never one of SQLite's URIs, and stays right if the working folder changes.
  const path = file === ':memory:' ? undefined : resolve(file);
  const location = path ? `sqlite:${path}` : 'memory:';
  return { location, secrets: [], backend: sqlite(ownerAt(location), path) };
}

function remote(scheme: string, rest: string, server: (rest: string) => Backend): Target {
  const { password = '', place, query } = SERVER_URL.exec(rest)?.groups ?? {};
  if (place === undefined || !URL.canParse(`${scheme}://${place}`)) {
    throw optionError(
      `db(): the URL must look like ${scheme}://user:password@host:port/database. Percent-encode any / ? # or @ within a part.`,
    );
  }
  // ioredis would take any other path for database 0.
  if (!scheme.startsWith('postgres') && !/^[^/]*(\/\d*)?$/.test(place)) {
    throw optionError(`db(): the path of a ${scheme}:// URL must be the number of a database.`);
  }
  const secrets = [password, ...new URLSearchParams(query).getAll('password')];
  return { location: `${scheme}://${place}`, secrets, backend: server(rest) };
}

/** Names a database in errors. */
export function ownerAt(location: string): string {
  return `Database at ${location}`;
}
