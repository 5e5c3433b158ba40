// Reads a function's parameters from its source text, which is all that is left of them at run time.

export interface Parameter {
  name: string;
  /** The source text of its default value. */
  fallback: string | undefined;
}

export interface Signature {
  parameters: Parameter[];
  /** They are the keys of one destructured object, and `open` if it has a rest element. */
  destructured: boolean;
  open: boolean;
}

const TOKEN = /\/\/.*|\/\*[^]*?\*\/|(["'`])(?:\\[^]|(?!\1)[^\\])*\1|=>|[^]/g;
const NAME = /^(?:[\p{ID_Start}$_][\p{ID_Continue}$]*|(["']).*?\1)/u;

/** The comma-separated parts within the bracket that `source` first opens, without comments. */
function partsWithin(source: string): string[] {
  const parts = [''];
  let depth = 0;
  for (const [token] of source.matchAll(TOKEN)) {
    if (token.startsWith('//') || token.startsWith('/*')) continue;
    // `city => …` has no brackets.
    if (depth === 0 && token === '=>') return [parts[0]!.replace(/^async\s/, '').trim()];
    if (')]}'.includes(token) && --depth === 0) break;
    if ('([{'.includes(token) && ++depth === 1) parts[0] = '';
    else if (token === ',' && depth === 1) parts.push('');
    else parts[parts.length - 1] += token;
  }
  return parts.map((part) => part.trim()).filter(Boolean);
}

/** Nothing, if the source does not name its parameters. */
export function signatureOf(callable: (...parameters: never[]) => unknown): Signature | undefined {
  const source = Function.prototype.toString.call(callable);
  if (/\{\s*\[native code\]\s*\}$/.test(source)) return undefined;
  let parts = partsWithin(source);
  const destructured = parts[0]?.startsWith('{') ?? false;
  if (destructured) parts = partsWithin(parts[0]!);
  const open = destructured && parts.at(-1)?.startsWith('...') === true;
  if (open) parts.pop();

  const parameters: Parameter[] = [];
  for (const part of parts) {
    const match = NAME.exec(part);
    if (!match) return undefined;
    const name = match[1] ? match[0].slice(1, -1) : match[0];
    parameters.push({
      name,
      fallback: /^\s*(?::\s*[\w$]+\s*)?=\s*([^]*)/.exec(part.slice(match[0].length))?.[1],
    });
  }
  return { parameters, destructured, open };
}
