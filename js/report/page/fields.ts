// JSON as the cells of a table. Node does this for a loop's items, and the page's script for answers.

export type Fields = Record<string, string>;

const STRING_OR_LONG_NUMBER = /"(?:[^"\\]+|\\.)*"|-?\d[\d.eE+-]{15,}/g;

/** A number that a double would round, such as a 64-bit id, stays as it was written. */
export function parseKeepingDigits(json: string): unknown {
  const quote = (text: string): string =>
    text.startsWith('"') || String(Number(text)) === text ? text : `"${text}"`;
  const value: unknown = JSON.parse(json);
  return /\d{16}/.test(json) ? JSON.parse(json.replace(STRING_OR_LONG_NUMBER, quote)) : value;
}

export function cellOf(value: unknown): string {
  return typeof value === 'string' ? value : value === null ? '' : JSON.stringify(value);
}

/** Columns are named as in an output file. */
export function fieldsOf(value: unknown): Fields {
  if (typeof value !== 'object' || value === null) return { item: cellOf(value) };
  const nameOf = (key: string): string => (Array.isArray(value) ? `column_${Number(key) + 1}` : key);
  return Object.fromEntries(Object.entries(value).map(([key, field]) => [nameOf(key), cellOf(field)]));
}

/** By index, from the chunks that the engine wrote. */
export function readInputs(chunks: string[]): Map<number, Fields> {
  const inputs = new Map<number, Fields>();
  for (const chunk of chunks)
    for (const [index, item] of parseKeepingDigits(chunk) as [number, unknown][])
      inputs.set(index, fieldsOf(item));
  return inputs;
}
