import { join } from 'node:path';
import type * as Addon from './generated/addon';

/** The names that napi gives to builds for this platform. */
function targets(): string[] {
  const target = `${process.platform}-${process.arch}`;
  if (process.platform === 'linux') return [`${target}-gnu`, `${target}-musl`];
  return [process.platform === 'win32' ? `${target}-msvc` : target];
}

/** A build of this checkout comes before a platform package from `npm/`. */
function load(): typeof Addon {
  const places = targets().flatMap((target) => [
    join(__dirname, `praisonai.${target}.node`),
    `praisonai-${target}`,
  ]);
  const file = places.find(canResolve);
  if (!file)
    throw new Error(`praisonai's engine is not built: ${places[0]} is missing. Run "npm run build".`);
  return require(file);
}

function canResolve(place: string): boolean {
  try {
    return Boolean(require.resolve(place));
  } catch {
    return false;
  }
}

/** The Rust engine. */
export const addon: typeof Addon = load();
