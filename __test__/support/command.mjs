import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { packageRoot, runNode } from './child.mjs';

const manifest = JSON.parse(readFileSync(join(packageRoot, 'package.json'), 'utf8'));

/** Runs the `praisonai` command in `cwd`. */
export function praisonai(cwd, ...args) {
  return runNode([join(packageRoot, manifest.bin.praisonai), ...args], { cwd });
}

/** The data inside a report's page. */
export function contentsOf(html) {
  const blocks = [...html.matchAll(/<script type="application\/gzip">([^<]*)/g)];
  const [summary, ...rows] = blocks.map(([, text]) => JSON.parse(gunzipSync(Buffer.from(text, 'base64'))));
  const bases = new Map();
  const unpack = (packed) => {
    const row = withPrompt(packed);
    return row.steps ? { ...row, steps: row.steps.map(unpack) } : row;
  };
  const withPrompt = ({ sharedPrompt, ...row }) => {
    if (!sharedPrompt) return row;
    const { id, text = bases.get(id), pieces } = sharedPrompt;
    bases.set(id, text);
    const textOf = (piece) => (typeof piece === 'string' ? piece : text.slice(...piece));
    return { ...row, prompt: pieces.map(textOf).join('') };
  };
  return { summary, rows: rows.flat().map(unpack) };
}
