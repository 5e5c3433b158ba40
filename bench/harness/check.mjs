/** Throws unless there are `count` results, each equal to `expected(index)`. */
export function checkAll(results, count, expected) {
  if (results.length !== count) throw new Error(`Got ${results.length} results, not ${count}.`);
  for (let index = 0; index < count; index++) {
    if (results[index] !== expected(index)) {
      throw new Error(`Result ${index} is wrong: ${JSON.stringify(results[index])?.slice(0, 80)}`);
    }
  }
}
