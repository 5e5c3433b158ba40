// Reads labels from rows, hides them from tasks, and matches them with answers as people type them.
import { isRecord, toText } from '../shared/json';
import { slotText, valueAt } from '../team/variables';

export const SLOT: RegExp = /\{\{([^{}\n]+)\}\}/g;
const BOOLEANS = new Map([
  ...['true', 'yes', 'y', 't', '1'].map((word) => [word, 'true'] as const),
  ...['false', 'no', 'n', 'f', '0'].map((word) => [word, 'false'] as const),
]);

/** The columns that a template names, with or without the loop's variable in front. */
export function columnsIn(template: string, loopVar: string): string[] {
  return Array.from(template.matchAll(SLOT), ([, slot]) => columnOf(slot!, loopVar));
}

function columnOf(slot: string, loopVar: string): string {
  const name = slot.trim();
  return name.startsWith(`${loopVar}.`) ? name.slice(loopVar.length + 1) : name;
}

/** `undefined` if every column that it names is empty. */
export function fillLabel(template: string, loopVar: string, item: unknown): string | undefined {
  const textOf = (column: string): string => slotText(cellOf(item, column) ?? '').trim();
  if (columnsIn(template, loopVar).every((column) => textOf(column) === '')) return undefined;
  return template.replace(SLOT, (_, slot: string) => textOf(columnOf(slot, loopVar)));
}

const hasFields = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null;

/** As when the engine finds a column, case and spacing do not count. */
const look = (name: string): string => name.normalize().trim().replace(/\s/g, ' ').toUpperCase();

/** The key at which `path` begins, and the rest of it. */
function firstStep(row: Record<string, unknown>, path: string): [key: string, rest?: string] | undefined {
  const find = (name: string): string | undefined =>
    valueAt(row, name) !== undefined && name in row
      ? name
      : Object.keys(row).find((key) => look(key) === look(name));
  const [whole, dot] = [find(path), path.indexOf('.')];
  if (whole !== undefined) return [whole];
  const first = dot < 0 ? undefined : find(path.slice(0, dot));
  return first === undefined ? undefined : [first, path.slice(dot + 1)];
}

function cellOf(row: unknown, path: string): unknown {
  const [key, rest] = (hasFields(row) && firstStep(row, path)) || [];
  const value = key === undefined ? undefined : (row as Record<string, unknown>)[key];
  return rest === undefined ? value : cellOf(value, rest);
}

/** A copy of an item that lacks the field at `path`. */
export function without(item: unknown, path: string): unknown {
  if (!hasFields(item) || cellOf(item, path) === undefined) return item;
  const [key, rest] = firstStep(item, path)!;
  const value = rest === undefined ? undefined : without(item[key], rest);
  if (Array.isArray(item)) return Object.assign([...item], { [key]: value });
  // Shadowed rather than deleted, since it may be a getter of the item's class.
  const hidden = { value, enumerable: rest !== undefined, configurable: true, writable: true };
  const keys = rest === undefined ? Object.keys(item).filter((own) => look(own) === look(key)) : [];
  return Object.create(Object.getPrototypeOf(item), {
    ...gettersOf(item),
    ...Object.getOwnPropertyDescriptors(item),
    ...(typeof item.toJSON === 'function' && {
      // A database's model keeps its fields elsewhere, and gives them all here.
      toJSON: { value: () => without((item.toJSON as () => unknown)(), path), configurable: true },
    }),
    ...Object.fromEntries([key, ...keys].map((own) => [own, hidden])),
  });
}

/** Those of its class, for a copy. Only the item itself has its private fields. */
function gettersOf(item: object): PropertyDescriptorMap {
  const getters: PropertyDescriptorMap = {};
  for (
    let own = Object.getPrototypeOf(item);
    own && own !== Object.prototype;
    own = Object.getPrototypeOf(own)
  )
    for (const [name, { get, set }] of Object.entries(Object.getOwnPropertyDescriptors(own))) {
      if (!get) continue;
      getters[name] ??= {
        set,
        configurable: true,
        get() {
          try {
            return get.call(this);
          } catch {
            return get.call(item);
          }
        },
      };
    }
  return getters;
}

/** Letter case, spacing, quotes, a full stop, and `_` or `-` between words do not count. */
function plainText(text: string): string {
  const spaced = text
    .normalize('NFKC')
    .toLowerCase()
    .replace(/(?<=\p{L})[_-](?=\p{L})/gu, ' ');
  const trimmed = spaced.trim().replace(/\s+/g, ' ');
  // A rating in stars is nothing but such marks.
  return trimmed.replace(/^["'`*]+|["'`*.]+$/g, '') || trimmed;
}

/** Equal for two values that mean the same. The order of a list or of an object's fields does not count. */
export function keyOf(value: unknown): string {
  if (Array.isArray(value)) return JSON.stringify(value.map(keyOf).toSorted());
  if (isRecord(value) && !(value instanceof Date))
    return JSON.stringify(
      Object.entries(value)
        .map(([key, own]) => `${key}:${keyOf(own)}`)
        .toSorted(),
    );
  return plainText(slotText(value));
}

/** The key of a label, which is text, when read as a value of the same type as `answer`. */
export function keyOfLabel(label: string, answer: unknown): string {
  const text = plainText(label);
  if (typeof answer === 'boolean') return BOOLEANS.get(text) ?? text;
  if (typeof answer === 'number' && text !== '' && Number.isFinite(Number(text))) return String(Number(text));
  if (answer instanceof Date && !Number.isNaN(Date.parse(label))) return keyOf(new Date(label));
  if (!hasFields(answer)) return text;
  try {
    const value: unknown = JSON.parse(label);
    if (hasFields(value)) return keyOf(value);
  } catch {
    // A list may be typed with no brackets.
  }
  return Array.isArray(answer) ? keyOf(label.split(/[,;|]/).filter((part) => part.trim())) : text;
}

export function shown(value: unknown): string {
  return value === null ? 'null' : toText(value instanceof Date ? value.toISOString() : value).trim();
}
