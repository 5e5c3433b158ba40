import { measureJobs, namesOf, sizesOf } from '../harness/jobs.mjs';

const textOf = (bytes) => Buffer.alloc(bytes, 'Some words. ').toString();

// Unless a job says otherwise, it is given its size and must give that back as text.
const JOBS = {
  // Each of 20 steps drops one character.
  text: { label: 'bytes down a chain', size: 100_000, input: textOf, expected: (_, text) => text.slice(20) },
  // Each of 5 steps adds the last variable.
  variables: {
    label: 'variables',
    size: 1000,
    input: (size) => ({
      variables: Object.fromEntries(namesOf(size, 'v').map((name, index) => [name, index + 1])),
      last: `v${size - 1}`,
    }),
    expected: (size) => String(5 * size),
  },
  decisions: { label: 'decisions in a row', size: 20 },
  fan: { label: 'branches and a join', size: 20 },
  // Each step waits for the whole layer before it.
  layers: { label: 'layers of 5', size: 4 },
  cycle: { label: 'rounds of a cycle', size: 20 },
  // Each step can go back to the one before, and none does.
  ladder: { label: 'back edges, built and run', size: 20 },
  list: { label: 'items of a list', size: 20 },
  events: { label: 'steps read as a stream', size: 20 },
  requests: { label: 'runs of 3 steps at once', size: 20 },
  builtRequests: { label: 'such runs, each built anew', size: 20 },
  storedRequests: { label: 'such runs, each stored', size: 10 },
  replay: { label: 'steps of a finished run resumed', size: 20 },
};

export const title = 'CPU µs per run of graphs of handlers';
export const adapter = 'shapes';
export const cases = [{}];
export const metrics = Object.fromEntries(
  Object.entries(JOBS).flatMap(([name, job]) =>
    sizesOf(job).map((size) => [
      `${name} ${size}`,
      { label: `${size.toLocaleString('en-US')} ${job.label}`, goal: { ratio: 1 } },
    ]),
  ),
);

export const measure = (contestant) => measureJobs(contestant, JOBS, { warmUpMs: 250, measuredMs: 250 });
