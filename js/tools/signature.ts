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
  /** The source without its comments, strings and regular expressions. */
  code: string;
}

const COMMENT = /\/\/.*|\/\*[^]*?\*\//;
const STRING = /(["'`])(?:\\[^]|(?!\1)[^\\])*\1/;
const PATTERN = /\/(?<=[=(,:[!&|?>]\s*\/)(?:\\.|\[(?:\\.|[^\]\\\n])*\]|[^/\\[\n])+\//;
const NOT_CODE = new RegExp([COMMENT, STRING, PATTERN].map(({ source }) => source).join('|'), 'g');
const TOKEN = new RegExp(`${NOT_CODE.source}|=>|[^]`, 'g');
const NAME = /^(?:[\p{ID_Start}$_][\p{ID_Continue}$]*|(["']).*?\1)/u;

/** A class, a bound function, or one that passes on or indexes `arguments`, as compiled functions do. */
const OPAQUE =
  /^class\s|\[native code\]|[(,.]\s*(?<![^.]\.)arguments\s*[,)]|(?<![\w$.])arguments(\[|\.length)/;
/** What TypeScript, Babel, SWC and esbuild put in place of a destructured parameter. */
const GENERATED = /^(_[a-z]\d*|_ref\d*|_\d+|param\d?)$/;

/** The comma-separated parts within the first `bracket` of `source`, without comments. */
function partsWithin(source: string, bracket: '(' | '{'): string[] {
  let parts = [''];
  let depth = 0;
  let inside = false;
  for (const [token] of source.matchAll(TOKEN)) {
    // `city => …` has no brackets.
    if (depth === 0 && token === '=>') return [parts[0]!.trim().replace(/^async\s+/, '')];
    if (')]}'.includes(token) && --depth === 0 && inside) break;
    if ('([{'.includes(token) && ++depth === 1 && token === bracket) [parts, inside] = [[''], true];
    else if (token === ',' && depth === 1) parts.push('');
    else parts[parts.length - 1] += /^\/[/*]/.test(token) ? ' ' : token;
  }
  return parts.map((part) => part.trim()).filter(Boolean);
}

/** A compiler has replaced the names that the author wrote. */
export function isCompiled({ parameters, destructured, code }: Signature): boolean {
  return (
    !destructured && parameters.some(({ name }) => GENERATED.test(name) && readsFields(code, name, '[\\w$]+'))
  );
}

/** `code` destructures `name`, or reads a field of it that matches `fields`. */
export function readsFields(code: string, name: string, fields: string): boolean {
  const whole = name.replaceAll('$', '\\$&');
  return new RegExp(String.raw`(?<![\w$.])${whole}\??\.(${fields})\b|\}\s*=\s*${whole}\s*[,;\n]`).test(code);
}

/** Nothing, if the source does not name its parameters. */
export function signatureOf(callable: (...parameters: never[]) => unknown): Signature | undefined {
  const source = Function.prototype.toString.call(callable);
  const code = source.replace(NOT_CODE, ' ');
  if (OPAQUE.test(code)) return undefined;
  let parts = partsWithin(source, '(');
  const destructured = parts[0]?.startsWith('{') ?? false;
  if (destructured) parts = partsWithin(parts[0]!, '{');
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
  return { parameters, destructured, open, code };
}
