import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type * as Addon from './generated/addon';

/** The names that napi gives to builds for this platform. */
function targets(): string[] {
  const target = `${process.platform}-${process.arch}`;
  if (process.platform === 'linux') return [`${target}-gnu`, `${target}-musl`];
  return [process.platform === 'win32' ? `${target}-msvc` : target];
}

function load(): typeof Addon {
  const files = targets().map((target) => join(__dirname, `praisonai.${target}.node`));
  const file = files.find((candidate) => existsSync(candidate));
  if (!file) throw new Error(`praisonai's engine is not built: ${files[0]} is missing. Run "npm run build".`);
  return require(file);
}

/** The Rust engine. */
export const addon: typeof Addon = load();
