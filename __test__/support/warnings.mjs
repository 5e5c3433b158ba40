import { format } from 'node:util';

/** Collects what is passed to `console.warn` until the test ends, in place of printing it. */
export function captureWarnings(t) {
  const warnings = [];
  t.mock.method(console, 'warn', (...parts) => void warnings.push(format(...parts)));
  return warnings;
}
