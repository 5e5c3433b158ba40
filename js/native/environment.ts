// The engine asks for these because a worker's or a test runner's `process.env` is not the process's.
import { readFileSync, statSync } from 'node:fs';
import { parseEnv } from 'node:util';
import type { Environment } from '../generated/wire';
import { notice } from '../shared/terminal';

export function environment(names: string[]): Environment {
  const pick = (source: Record<string, string | undefined>): Record<string, string> =>
    Object.fromEntries(names.flatMap((name) => (source[name] ? [[name, source[name]]] : [])));
  const [own, file] = [pick(process.env), pick(parseEnv(readOptional('.env')) as Record<string, string>)];
  // Bun copies the file into `process.env` unasked, which would get the file's URL trusted with the shell's key.
  if (process.versions.bun) for (const name of names) if (own[name] === file[name]) delete own[name];
  return { process: own, file };
}

/** The root certificates that Node itself trusts, as PEM. */
export function certificates(): string {
  // Loaded late: it is slow to load, and a local model never needs it.
  const tls: typeof import('node:tls') & { getCACertificates?(): string[] } = require('node:tls');
  const extra = process.env.NODE_EXTRA_CA_CERTS;
  return (tls.getCACertificates?.() ?? [...tls.rootCertificates, extra ? readOptional(extra) : '']).join(
    '\n',
  );
}

function readOptional(path: string): string {
  try {
    // Making the error for a missing file would cost a new agent more than its call does.
    if (!statSync(path, { throwIfNoEntry: false })) return '';
    const bytes = readFileSync(path);
    // Windows PowerShell's `>` writes UTF-16.
    if (bytes[0] === 0xff && bytes[1] === 0xfe) return bytes.toString('utf16le', 2);
    return new TextDecoder().decode(bytes);
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    // A folder named `.env` is someone's Python environment.
    if (code !== 'ENOENT' && code !== 'EISDIR') notice(path, `${path} was not read: ${message}`);
    return '';
  }
}
