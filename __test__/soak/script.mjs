// What the client asks and the server answers. Both work an answer out from its request's tag alone, so one
// that reaches the wrong caller, or has lost or moved a word, is not the one expected.

import { createHash } from 'node:crypto';

/** Choices that are the same for the same `seed`. */
export function chance(seed) {
  let state = createHash('sha256').update(seed).digest().readUInt32LE() || 1;
  const below = (bound) => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) % bound;
  };
  return { below, oneIn: (odds) => below(odds) === 0, pick: (list) => list[below(list.length)] };
}

/** `kind` is `text`, `json`, `decision`, `tools` or `history`. Only a request whose tag starts with `rough` may be failed. */
export const question = (kind, tag) => `<<${kind} ${tag}>>`;

/** The last question in a request's body, which may be inside a PDF, and the tags of them all. */
export function questionIn(body) {
  const all = [...body.replaceAll(/JVBERi0[\w+/=]+/g, (pdf) => atob(pdf)).matchAll(/<<(\w+) (\S+?)>>/g)];
  const [, kind, tag] = all.at(-1);
  return { kind, tag, tags: all.map((one) => one[2]), isRough: tag.startsWith('rough') };
}

/** One in 60 is several times the 64 KiB that the engine reads ahead. */
export function textFor(tag) {
  const { below, oneIn, pick } = chance(tag);
  const isLong = oneIn(60);
  const word = (_, at) =>
    `${at}${pick(['', '', '', 'é', '🐋', '"', '\\', '}'])}${isLong ? tag.repeat(8) : ''}`;
  return [tag, ...Array.from({ length: isLong ? 1000 : below(30) }, word)].join(' ');
}

export const decisionFor = (tag) => chance(tag).pick(['left', 'right']);
