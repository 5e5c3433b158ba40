// Bundles js/ into dist/, and its types into index.d.ts.
import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { build } from 'rolldown';
import { dts } from 'rolldown-plugin-dts';

const input = 'js/index.ts';
const peers = Object.keys(JSON.parse(readFileSync('package.json', 'utf8')).peerDependencies);
const external = peers.map((name) => new RegExp(`^${name}(/|$)`));

async function bundle(source, name, types) {
  const { output } = await build({
    input: source,
    external,
    platform: 'node',
    output: { format: 'cjs', file: `dist/${name}.js`, comments: false },
  });
  // The ES module only passes the CommonJS one on, so that `import` and `require` give the same
  // classes. It uses `require` because importing CommonJS makes Node scan the source first.
  writeFileSync(
    `dist/${name}.mjs`,
    `import { createRequire } from 'node:module';
export const { ${output[0].exports.join(', ')} } = createRequire(import.meta.url)('./${name}.js');
`,
  );
  writeFileSync(`dist/${name}.d.mts`, `export * from '${types}';\n`);
}

await bundle(input, 'index', '../index.js');
await bundle('js/testing/index.ts', 'testing', './testing.js');

// The test kit takes only types from the main entry.
await build({
  input: { testing: 'js/testing/index.ts' },
  external: ['../index'],
  makeAbsoluteExternalsRelative: false,
  platform: 'node',
  plugins: [dts({ emitDtsOnly: true, oxc: { stripInternal: true } })],
  output: { dir: 'dist' },
});

await build({
  input,
  external,
  platform: 'node',
  plugins: [dts({ emitDtsOnly: true, oxc: { stripInternal: true } })],
  experimental: { attachDebugInfo: 'none' },
  // For `Symbol.asyncDispose`, in a project whose own `lib` is older.
  output: { dir: '.', postBanner: '/// <reference lib="esnext.disposable" />' },
});

await build({
  input: 'js/cli.ts',
  platform: 'node',
  output: { format: 'cjs', file: 'dist/cli.js', comments: false },
});
chmodSync('dist/cli.js', 0o755);

// The report's page is a bundle of its own, with the browser's files inside it as text.
const browser = await build({
  input: 'js/page/browser/main.ts',
  write: false,
  output: { format: 'iife', minify: true },
});
const BROWSER = JSON.stringify({
  script: browser.output[0].code,
  style: readFileSync('js/page/browser/style.css', 'utf8'),
  body: readFileSync('js/page/browser/body.html', 'utf8'),
});
await build({
  input: 'js/page/html.ts',
  platform: 'node',
  output: { format: 'cjs', file: 'dist/page.js', comments: false, intro: `const BROWSER = ${BROWSER};` },
});
