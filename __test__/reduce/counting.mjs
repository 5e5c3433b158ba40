// A model that counts the items that it is shown, so that one that is lost or shown twice changes the result.

/** The values in a prompt of a `reduce`. */
export const linesOf = (prompt) =>
  prompt
    .split(/\n\n(?:Results, |Partial answers).*\n/)[1]
    .split('\n\n')[0]
    .split('\n')
    .map((line) => JSON.parse(line));

export function count(prompt) {
  const lines = linesOf(prompt);
  if (!prompt.includes('\nPartial answers')) return String(lines.length);
  const isRight = lines.every(({ items, answer }) => items === Number(answer.count ?? answer));
  return isRight ? String(lines.reduce((sum, { items }) => sum + items, 0)) : 'A count is wrong.';
}
