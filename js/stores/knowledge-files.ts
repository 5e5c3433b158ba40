// Knowledge that is given as a path: a document, or a folder of them, inside the working folder.
import { accessSync, constants, readdirSync, realpathSync, statSync } from 'node:fs';
import { basename, isAbsolute, join, relative, sep } from 'node:path';
import { describe, optionError, PraisonError } from '../shared/errors';
import { KnowledgeBase } from './knowledge';
import type { Searchable } from './store';
import { notice } from '../shared/terminal';

/** How many of the files that are left out a message names. */
const MOST_NAMED = 3;

export function isKnowledgePath(text: string): boolean {
  return text.startsWith('./') || text.startsWith(`.${sep}`);
}

/** `..` begins with a dot too. */
const isHidden = (name: string): boolean => name.startsWith('.');

/** The real paths of the files that `given` names, in an order that is the same on every machine. */
function knowledgeFiles(given: string): string[] {
  const root = realpathSync('.');
  const isAllowed = (real: string): boolean => {
    const inside = relative(root, real);
    return !isAbsolute(inside) && !inside.split(sep).some(isHidden);
  };
  const refuse = (): Error =>
    optionError(
      `knowledge: "${given}" leads out of the working folder, or to a name that starts with a dot. Add such a file to a KnowledgeBase with addFile().`,
    );
  if (given.split(/[/\\]/).some((name) => name !== '.' && isHidden(name))) throw refuse();

  const files: string[] = [];
  // Links can lead to one file twice, or round in a circle.
  const seen = new Set<string>();
  const visit = (real: string): void => {
    if (seen.has(real)) return;
    seen.add(real);
    const kind = statSync(real);
    if (kind.isFile()) files.push(real);
    if (!kind.isDirectory()) return;
    for (const name of readdirSync(real).toSorted()) {
      if (isHidden(name) || name === 'node_modules') continue;
      const path = join(real, name);
      const target = statSync(path, { throwIfNoEntry: false }) && realpathSync(path);
      if (target && isAllowed(target)) visit(target);
      else
        notice(
          path,
          `knowledge: the link "${relative(root, path)}" is left out, since it leads to no file that may be read.`,
        );
    }
  };

  const start = unlessUnreadable(given, () => realpathSync(given));
  if (!isAllowed(start)) throw refuse();
  unlessUnreadable(given, () => visit(start));
  if (files.length === 0) throw new PraisonError('BAD_FILE', `knowledge: "${given}" holds no documents.`);
  return files;
}

function unlessUnreadable<T>(given: string, read: () => T): T {
  try {
    return read();
  } catch (cause) {
    const message = `knowledge: "${given.slice(0, 200)}" starts with ./, so it names a file or a folder, but that cannot be read: ${describe(cause)}`;
    throw new PraisonError('BAD_FILE', message, { cause });
  }
}

/** Lists the files at once, so that a wrong path is refused before any call. They are read at the first search. */
export function documentsAt(paths: string[], wholeBytes: number): Searchable {
  const listed = paths.map((given) => ({ given, files: knowledgeFiles(given) }));
  const base = new KnowledgeBase();

  /** Resolves to all the text, if it is short enough for every prompt. */
  const load = async (): Promise<string | undefined> => {
    const texts = new Map<string, string>();
    for (const { given, files } of listed) {
      const unread = await addTexts(base, files, texts);
      const why = unread.slice(0, MOST_NAMED).join(' ');
      if (unread.length === files.length) throw new PraisonError('BAD_FILE', why);
      if (unread.length > 0) {
        const text = `knowledge: ${unread.length} of the ${files.length} files in "${given}" are left out. ${why}`;
        notice(text, text);
      }
    }
    const all = [...texts.values()];
    return all.reduce((bytes, text) => bytes + Buffer.byteLength(text), 0) <= wholeBytes
      ? all.map((text) => text.trim()).join('\n\n')
      : undefined;
  };

  let loaded: ReturnType<typeof load> | undefined;
  return {
    async search(query, limit) {
      const whole = await (loaded ??= load().catch((error: unknown) => {
        loaded = undefined;
        throw error;
      }));
      return whole === undefined ? base.search(query, limit) : [whole];
    },
  };
}

/** Resolves to the reason for each file that is not text, such as a picture beside the documents. */
async function addTexts(base: KnowledgeBase, files: string[], texts: Map<string, string>): Promise<string[]> {
  const unread: string[] = [];
  for (const file of files) {
    // A document that has gone, or may not be read, must fail the search.
    accessSync(file, constants.R_OK);
    try {
      texts.set(file, (await base.addFile(file)).content);
    } catch (error) {
      unread.push(`${basename(file)}: ${describe(error)}`);
    }
  }
  return unread;
}
