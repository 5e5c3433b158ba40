// Packs what has been built: one tarball for each binary, and a main one that holds none.
//
//   --out <folder>        Where the tarballs go (default: release)
//   --url <base>          Where they will be served from (default: that folder)
//   --binaries <folder>   Where the binaries are (default: dist)
//   --all                 Fail unless every platform has its binary
import { execSync } from 'node:child_process';
import { cpSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { parseArgs } from 'node:util';

const { out, url, binaries, all } = parseArgs({
  options: {
    out: { type: 'string', default: 'release' },
    url: { type: 'string' },
    binaries: { type: 'string', default: 'dist' },
    all: { type: 'boolean' },
  },
}).values;

const manifestIn = (folder) => JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));

/** Packs `paths` and the licence in a folder of their own, and returns the tarball's file name. */
function pack(manifest, paths, filter) {
  const stage = mkdtempSync(join(tmpdir(), 'praisonai-pack-'));
  try {
    for (const path of ['LICENSE', ...paths])
      cpSync(path, join(stage, basename(path)), { recursive: true, filter });
    writeFileSync(join(stage, 'package.json'), `${JSON.stringify(manifest, null, 2)}\n`);
    execSync('npm pack --loglevel=error', { cwd: stage });
    const tarball = `${manifest.name}-${manifest.version}.tgz`;
    cpSync(join(stage, tarball), join(out, tarball));
    console.log(join(out, tarball));
    return tarball;
  } finally {
    rmSync(stage, { recursive: true });
  }
}

const main = manifestIn('.');
const platforms = readdirSync('npm').map((target) => manifestIn(join('npm', target)));
const built = platforms.filter((platform) => existsSync(join(binaries, platform.main)));
if (!existsSync('dist/index.js') || built.length === 0) throw new Error('Run "npm run build" first.');
if (all && built.length < platforms.length) {
  const missing = platforms.filter((platform) => !built.includes(platform));
  throw new Error(`${binaries} lacks ${missing.map((platform) => platform.main).join(', ')}.`);
}

const optionalDependencies = {};
for (const platform of built) {
  const binary = join(binaries, platform.main);
  const tarball = pack({ ...platform, version: main.version, binaryBytes: statSync(binary).size }, [binary]);
  // Never a version: that would fetch whatever anyone has published under this name.
  optionalDependencies[platform.name] = url
    ? `${url.replace(/\/$/, '')}/${tarball}`
    : `file:${resolve(out, tarball)}`;
}

const forBuilding = {
  scripts: undefined,
  devDependencies: undefined,
  allowScripts: undefined,
  napi: undefined,
};
pack(
  { ...main, ...forBuilding, optionalDependencies },
  [...main.files, 'README.md'],
  (path) => !path.endsWith('.node'),
);
