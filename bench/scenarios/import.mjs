// This file imports nothing: a built-in module loaded here would be free for the contestant.
export const title = 'import of the main entry point in a new process';
export const adapter = 'entry';
export const cases = [{}];
export const processes = 7;
export const metrics = { importMs: { label: 'ms', goal: { ratio: 1 / 8 } } };

export async function measure({ load }) {
  const start = process.hrtime.bigint();
  const main = await load();
  const importMs = Number(process.hrtime.bigint() - start) / 1e6;
  if (typeof main !== 'function') throw new Error('The entry point lacks its main export.');
  return { importMs };
}
