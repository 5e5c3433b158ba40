import { existsSync, readFileSync } from 'node:fs';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

/** A full collection, so that one phase is not charged for the garbage of the one before. */
export function collectGarbage() {
  setFlagsFromString('--expose-gc');
  runInNewContext('gc')();
}

/** Wall time, and the user and system time of all threads, native ones included. */
export async function timed(action) {
  const cpuBefore = process.cpuUsage();
  const start = performance.now();
  const result = await action();
  const wallMs = performance.now() - start;
  const { user, system } = process.cpuUsage(cpuBefore);
  return { result, wallMs, cpuUs: user + system };
}

/** As `timed`, with the longest gap between the ticks of a 1 ms timer. */
export async function watched(action) {
  let last = performance.now();
  let stallMs = 0;
  const tick = () => {
    const now = performance.now();
    stallMs = Math.max(stallMs, now - last);
    last = now;
  };
  const timer = setInterval(tick, 1);
  try {
    const figures = await timed(action);
    // The stretch after the last tick counts too: it is the whole run if the action never yields.
    tick();
    return { ...figures, stallMs };
  } finally {
    clearInterval(timer);
  }
}

export function peakRssMib() {
  // On Linux, maxRSS starts from the parent's size at the fork; VmHWM is this program's own.
  const status = '/proc/self/status';
  const kib = existsSync(status)
    ? Number(/VmHWM:\s*(\d+)/.exec(readFileSync(status, 'utf8'))[1])
    : process.resourceUsage().maxRSS;
  return kib / 1024;
}
