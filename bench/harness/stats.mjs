export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}

/** Awaits `action` `count` times in turn, and resolves to its results. */
export async function repeat(count, action) {
  const results = [];
  while (results.length < count) results.push(await action());
  return results;
}
