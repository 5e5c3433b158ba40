// Builds the engine as a libFuzzer program and runs each target in turn.
// npm run fuzz -- [--seconds 30] [--debug] [target…]

import { spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';

const seeds = JSON.parse(readFileSync('fuzz/seeds.json', 'utf8'));
const { values, positionals } = parseArgs({
  options: { seconds: { type: 'string', default: '30' }, debug: { type: 'boolean' } },
  allowPositionals: true,
});
const targets = positionals.length > 0 ? positionals : Object.keys(seeds);
// libFuzzer takes 0, and whatever is not a number, for no limit.
if (!/^[1-9]\d*$/.test(values.seconds) || !targets.every((target) => Object.hasOwn(seeds, target))) {
  throw new Error(`Give --seconds a whole number, and choose from: ${Object.keys(seeds).join(', ')}.`);
}

// Only this crate is instrumented, so the libraries of the release or debug build are used as they are.
const COVERAGE = ['level=4', 'inline-8bit-counters', 'pc-table', 'trace-compares'];
const CODEGEN = [
  'passes=sancov-module',
  ...COVERAGE.map((option) => `llvm-args=-sanitizer-coverage-${option}`),
  ...(values.debug ? [] : ['codegen-units=1']),
  'debug-assertions',
  'strip=none',
];
const profile = values.debug ? '--profile dev' : '--release --target host-tuple';
const build = `rustc ${profile} --lib --crate-type bin --features fuzz --message-format json-render-diagnostics --`;
const built = spawnSync('cargo', [...build.split(' '), ...CODEGEN.map((option) => `-C${option}`)], {
  encoding: 'utf8',
  maxBuffer: Infinity,
  stdio: ['ignore', 'pipe', 'inherit'],
});
if (built.status !== 0) throw built.error ?? new Error('The fuzzer could not be built.');
const artifact = built.stdout.split('\n').findLast((line) => line.includes('"compiler-artifact"'));
const [executable] = JSON.parse(artifact).filenames;

for (const target of targets) {
  const corpus = join('target', 'fuzz', target);
  mkdirSync(corpus, { recursive: true });
  seeds[target].forEach((seed, at) => writeFileSync(join(corpus, `seed-${at}`), seed));
  const flags = [
    `-max_total_time=${values.seconds}`,
    '-max_len=1024',
    '-len_control=0',
    '-dict=fuzz/words.dict',
    '-timeout=10',
    `-artifact_prefix=${corpus}-`,
  ];
  const { status, stderr, error } = spawnSync(executable, [...flags, corpus], {
    env: { ...process.env, FUZZ_TARGET: target },
    encoding: 'utf8',
    maxBuffer: Infinity,
  });
  if (error) throw error;
  if (status === 0) {
    const [, inputs, edges] = /^#(\d+)\s+DONE\s+cov: (\d+)/m.exec(stderr);
    console.log(`${target}: passed ${inputs} inputs, which reached ${edges} edges`);
  } else {
    console.log(`${target}: FAILED\n${stderr.replaceAll(/^(#\d|INFO|WARNING|\tNEW_FUNC).*\n/gm, '')}`);
    console.log(`To repeat it: FUZZ_TARGET=${target} ${executable} THAT_FILE\n`);
    process.exitCode = 1;
  }
}
