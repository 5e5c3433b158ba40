// The file that holds recorded answers. `docs/reference/testing.md` gives its format.
import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import type { CustomModelReply } from '../index';

const FORMAT = 'praisonai-recording';
const VERSION = 1;

export interface Recorded {
  request: unknown;
  reply: CustomModelReply;
}

export interface Recording {
  model: string | undefined;
  answers: Recorded[];
}

/** Nothing if there is no such file. Any other file is refused, so that it is never overwritten. */
export function readRecording(path: string): Recording | undefined {
  let stored;
  try {
    stored = JSON.parse(new TextDecoder().decode(readFileSync(path)));
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw new Error(`${path} cannot be read as a recording: ${(cause as Error).message}`, { cause });
  }
  if (stored?.format !== FORMAT) throw new Error(`${path} is not a recording. Choose another path.`);
  if (stored.version !== VERSION) {
    throw new Error(
      `${path} has format ${stored.version}, and this version of praisonai reads format ${VERSION}. Upgrade praisonai.`,
    );
  }
  return stored;
}

export function writeRecording(path: string, { model, answers }: Recording): void {
  mkdirSync(dirname(path), { recursive: true });
  const draft = `${path}.${process.pid}.tmp`;
  writeFileSync(draft, `${JSON.stringify({ format: FORMAT, version: VERSION, model, answers }, null, 2)}\n`);
  renameSync(draft, path);
}
