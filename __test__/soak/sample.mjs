// What a process holds, and what it has used.

import { readdirSync } from 'node:fs';

export const SAMPLES = 40;

export function sample() {
  globalThis.gc();
  const { rss, heapUsed } = process.memoryUsage();
  const [descriptors, threads] = ['fd', 'task'].map((name) => readdirSync(`/proc/self/${name}`).length);
  return { 'RSS, MB': rss / 1e6, 'heap, MB': heapUsed / 1e6, descriptors, threads };
}

export function coresUsed() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000 / performance.now();
}
