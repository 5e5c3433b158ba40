// Ties the life of a server's process, and of those that it starts, to this one.
import type { ChildProcess } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import type { Socket } from 'node:net';

const children = new Set<ChildProcess>();

/** Makes `child` end with this process, and never hold it up. A request's own timer does that. */
export function adopt(child: ChildProcess): void {
  if (children.size === 0) process.on('exit', stopChildren);
  children.add(child);
  child.once('exit', () => {
    children.delete(child);
    if (children.size === 0) process.off('exit', stopChildren);
  });
  child.unref();
  // Under Bun, not every pipe is a socket.
  for (const pipe of child.stdio) (pipe as Partial<Socket> | null)?.unref?.();

  // Under a launcher such as npx, the server is a grandchild that no signal to the child reaches.
  const kill = child.kill.bind(child);
  child.kill = (signal) => {
    if (children.has(child) && child.pid) signalDescendants(child.pid, signal);
    return kill(signal);
  };
}

function stopChildren(): void {
  for (const child of children) child.kill();
}

function signalDescendants(parent: number, signal: NodeJS.Signals | number | undefined): void {
  if (process.platform === 'win32') return void run('taskkill', '/pid', String(parent), '/t', '/f');
  for (const pid of childrenOf(parent)) {
    signalDescendants(pid, signal);
    try {
      process.kill(pid, signal);
    } catch {
      // It has ended meanwhile.
    }
  }
}

function childrenOf(pid: number): number[] {
  let listed: string;
  try {
    // Small Linux images have no pgrep.
    const threads = readdirSync(`/proc/${pid}/task`);
    listed = threads.map((thread) => readFileSync(`/proc/${pid}/task/${thread}/children`, 'utf8')).join(' ');
  } catch {
    listed = run('pgrep', '-P', String(pid));
  }
  return listed.match(/\d+/g)?.map(Number) ?? [];
}

/** What the program printed, or nothing if it could not run. */
function run(program: string, ...args: string[]): string {
  // Loaded late, so that importing the package does not pay for it.
  const { spawnSync }: typeof import('node:child_process') = require('node:child_process');
  return spawnSync(program, args, { encoding: 'utf8', windowsHide: true }).stdout ?? '';
}
