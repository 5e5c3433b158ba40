import {
  amount,
  checkArgument,
  checkOptions,
  fraction,
  name,
  record,
  text,
  type Checks,
} from '../../shared/options';

export interface ContextItem {
  id: string;
  content: string;
  /** From 0 to 1. The lowest is dropped first. Default: 0.5. */
  priority: number;
  /** Your own label. */
  type?: string;
  /** In milliseconds. Default: when it was added. */
  timestamp: number;
}

export type NewContextItem = Pick<ContextItem, 'content'> & Partial<ContextItem>;

const checks: Checks<ContextItem> = {
  id: name,
  content: text,
  priority: fraction,
  type: name,
  timestamp: amount,
};

export const DEFAULT_RATIO = 4;

export function completeItem(owner: string, item: NewContextItem): ContextItem {
  checkArgument(owner, 'an item', item, record);
  checkOptions(owner, undefined, item, checks);
  checkArgument(owner, "an item's content", item.content, text);
  const { id, priority, timestamp } = item;
  return {
    ...item,
    id: id ?? crypto.randomUUID(),
    priority: priority ?? 0.5,
    timestamp: timestamp ?? Date.now(),
  };
}

export const SEPARATOR = '\n\n';

export const joined = (items: readonly ContextItem[]): string =>
  items.map(({ content }) => content).join(SEPARATOR);

export const tokensOf = (items: readonly ContextItem[], ratio: number): number =>
  Math.ceil(joined(items).length / ratio);

/** Those that fit in `characters` when joined, in their own order. The higher an item ranks, the sooner it is taken, and of equals the later. */
export function fitting(
  items: readonly ContextItem[],
  characters: number,
  rank: 'priority' | 'timestamp',
): ContextItem[] {
  let room = characters + SEPARATOR.length;
  const taken = new Set<ContextItem>();
  for (const item of items.toReversed().toSorted((a, b) => b[rank] - a[rank])) {
    const size = item.content.length + SEPARATOR.length;
    if (size > room) continue;
    room -= size;
    taken.add(item);
  }
  return items.filter((item) => taken.has(item));
}
