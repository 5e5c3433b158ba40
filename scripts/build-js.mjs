// Bundles js/ into dist/, and its types into index.d.ts.
import { readFileSync, writeFileSync } from 'node:fs';
import { build } from 'rolldown';
import { dts } from 'rolldown-plugin-dts';

const input = 'js/index.ts';
const peers = Object.keys(JSON.parse(readFileSync('package.json', 'utf8')).peerDependencies);
const external = peers.map((name) => new RegExp(`^${name}(/|$)`));

const { output } = await build({
  input,
  external,
  platform: 'node',
  output: { format: 'cjs', file: 'dist/index.js', comments: false },
});

// The ES module only passes the CommonJS one on, so that `import` and `require` give the same
// classes. It uses `require` because importing CommonJS makes Node scan the source first.
const names = output[0].exports.join(', ');
writeFileSync(
  'dist/index.mjs',
  `import { createRequire } from 'node:module';
export const { ${names} } = createRequire(import.meta.url)('./index.js');
`,
);
writeFileSync('dist/index.d.mts', "export * from '../index.js';\n");

await build({
  input,
  external,
  platform: 'node',
  plugins: [dts({ emitDtsOnly: true, oxc: { stripInternal: true } })],
  experimental: { attachDebugInfo: 'none' },
  // For `Symbol.asyncDispose`, in a project whose own `lib` is older.
  output: { dir: '.', postBanner: '/// <reference lib="esnext.disposable" />' },
});
