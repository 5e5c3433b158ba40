// Runs a script in a real pseudo-terminal, and reads its screen through xterm.js.

import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import xterm from '@xterm/headless';
import { scriptFolder } from './child.mjs';

/** Why the tests that need a pseudo-terminal are skipped, if they are. */
export const noTerminal =
  !spawnSync('script', ['--version']).stdout?.includes('util-linux') && 'needs `script` from util-linux';

/**
 * `shell` follows the command, as in `> out.txt`. The script may `await shown()`, which resolves
 * once the test has called `until()` and seen the screen that it waits for.
 */
export function inTerminal(t, source, { columns = 80, rows = 24, env, shell = '' } = {}) {
  const prelude = `import { Agent, Team } from 'praisonai';
    import { once } from 'node:events';
    const shown = () => once(process.stdin.setRawMode(true).resume(), 'data').then(() => void process.stdin.pause());`;
  const cwd = scriptFolder(t, prelude + source);
  const command = `stty cols ${columns} rows ${rows} -echo; "${process.execPath}" main.mjs ${shell}`;
  const child = spawn('script', ['-qec', command, '/dev/null'], {
    cwd,
    env: { ...process.env, NODE_TEST_CONTEXT: undefined, NO_COLOR: undefined, TERM: 'xterm', ...env },
    timeout: 20_000,
  });
  t.after(() => child.kill());
  const terminal = new xterm.Terminal({ cols: columns, rows, allowProposedApi: true });
  const closed = once(child, 'close');
  let bytes = '';
  child.stdout.setEncoding('utf8').on('data', (text) => {
    bytes += text;
    terminal.write(text);
  });

  /** The lines so far, with every duration as `T`. */
  async function screen() {
    await new Promise((resolve) => terminal.write('', resolve));
    const { active } = terminal.buffer;
    const lines = Array.from({ length: active.length }, (_, at) =>
      active.getLine(at).translateToString().trimEnd(),
    );
    return lines
      .join('\n')
      .trimEnd()
      .replace(/\b(\d+m )?[\d.]+m?s\b/g, 'T')
      .split('\n');
  }

  return {
    cwd,
    async until(pattern, keys = '') {
      for (;;) {
        const more = Promise.race([once(child.stdout, 'data'), closed.then(() => 'closed')]);
        const lines = await screen();
        if (pattern.test(lines.join('\n'))) {
          child.stdin.write(`${keys}\n`);
          return lines;
        }
        if ((await more) === 'closed') throw new Error(`${pattern} was never shown:\n${lines.join('\n')}`);
      }
    },
    async end() {
      const [code] = await closed;
      return { code, bytes, lines: await screen() };
    },
  };
}
