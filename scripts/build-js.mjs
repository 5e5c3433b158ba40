// Bundles js/ into dist/, and its types into index.d.ts.
import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { build } from 'rolldown';
import { dts } from 'rolldown-plugin-dts';

const input = 'js/index.ts';
const subpaths = { testing: 'js/testing/index.ts', bullmq: 'js/bullmq/index.ts' };
const peers = Object.keys(JSON.parse(readFileSync('package.json', 'utf8')).peerDependencies);
const external = peers.map((name) => new RegExp(`^${name}(/|$)`));

// What `import()` names is loaded at its first use.
const chunkFileNames = ({ isDynamicEntry }) => (isDynamicEntry ? '[name].js' : 'core.js');
// All that entries share is one file, since each further file slows the import.
const codeSplitting = { groups: [{ name: 'core', minShareCount: 2 }] };

// The package exports stand-ins for the names of js/compat/extras/, which load it at their first use.
const extras = 'js/compat/extras/index.ts';
const standIns = {
  name: 'stand-ins',
  resolveId: (id, importer) =>
    id === './compat/extras' && importer.endsWith('index.ts') ? 'stand-ins' : null,
  async load(id) {
    if (id !== 'stand-ins') return null;
    const [{ exports }] = (await build({ input: extras, external, platform: 'node', write: false })).output;
    return `import { standIn } from ${JSON.stringify(resolve('js/compat/stand-in.ts'))};
${exports.map((name) => `export const ${name} = standIn('${name}');`).join('\n')}`;
  },
};

async function bundle(inputs) {
  const { output } = await build({
    input: inputs,
    external: [...external, './parser.js', './extras.js'],
    makeAbsoluteExternalsRelative: false,
    platform: 'node',
    plugins: [standIns],
    output: { format: 'cjs', dir: 'dist', chunkFileNames, codeSplitting, comments: false },
  });
  for (const { name, exports } of output.filter(({ isEntry, name }) => isEntry && name !== 'extras')) {
    // The ES module only passes the CommonJS one on, so that `import` and `require` give the same
    // classes. It uses `require` because importing CommonJS makes Node scan the source first.
    writeFileSync(
      `dist/${name}.mjs`,
      `import { createRequire } from 'node:module';
export const { ${exports.join(', ')} } = createRequire(import.meta.url)('./${name}.js');
`,
    );
    writeFileSync(`dist/${name}.d.mts`, `export * from '${name === 'index' ? '..' : '.'}/${name}.js';\n`);
  }
}

// Workers need the same classes as their teams, so these two share a chunk.
await bundle({ index: input, bullmq: subpaths.bullmq, extras });
await bundle({ testing: subpaths.testing });

// The parser is loaded only when a function's source is read. Its licences go with it.
const licences = ['acorn', 'acorn-walk'].map(
  (name) => `/*! ${name}\n${readFileSync(`node_modules/${name}/LICENSE`, 'utf8')}*/`,
);
await build({
  input: 'js/shared/parser.ts',
  output: { format: 'cjs', file: 'dist/parser.js', minify: true, postBanner: licences.join('\n') },
});

// The public types of a subpath take the main entry's from there.
for (const [name, source] of Object.entries(subpaths)) {
  await build({
    input: { [name]: source },
    external: ['../index', ...external],
    makeAbsoluteExternalsRelative: false,
    platform: 'node',
    plugins: [dts({ emitDtsOnly: true, oxc: { stripInternal: true } })],
    experimental: { attachDebugInfo: 'none' },
    output: { dir: 'dist' },
  });
}

// In one file, an interface that a later layer adds to merges with the first by its name.
const mergeAugmentations = {
  name: 'merge-augmentations',
  onLog: (_, { message }) => !message.includes('Relative module declaration'),
  renderChunk: (code) =>
    code.replace(/^declare module ["']\..*\{\n([^]*?)^\}\n/gm, (_, body) => body.replace(/^  /gm, '')),
};

await build({
  input,
  external,
  platform: 'node',
  plugins: [dts({ emitDtsOnly: true, oxc: { stripInternal: true } }), mergeAugmentations],
  experimental: { attachDebugInfo: 'none' },
  // For `Symbol.asyncDispose`, in a project whose own `lib` is older.
  output: { dir: '.', postBanner: '/// <reference lib="esnext.disposable" />' },
});

await build({
  input: 'js/cli/main.ts',
  platform: 'node',
  output: { format: 'cjs', file: 'dist/cli.js', comments: false },
});
chmodSync('dist/cli.js', 0o755);

// The report's page is a bundle of its own, with the browser's files inside it as text.
const browser = await build({
  input: 'js/report/page/browser/main.ts',
  write: false,
  output: { format: 'iife', minify: true },
});
const BROWSER = JSON.stringify({
  script: browser.output[0].code,
  style: readFileSync('js/report/page/browser/style.css', 'utf8'),
  body: readFileSync('js/report/page/browser/body.html', 'utf8'),
});
await build({
  input: 'js/report/page/html.ts',
  platform: 'node',
  output: { format: 'cjs', file: 'dist/page.js', comments: false, intro: `const BROWSER = ${BROWSER};` },
});
