// The packed package in an empty project. This needs only Node and npm, so a release runs it on every platform.

import assert from 'node:assert/strict';
import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { packageRoot, tempFolder } from '../../__test__/support/index.mjs';
import { checkJob, emptyProject, release, shell, version } from './support.mjs';

const binary = readdirSync(join(packageRoot, 'dist')).find((name) => name.endsWith('.node'));
const platformPackage = `praisonai-${binary.split('.')[1]}`;

test('a release', async (t) => {
  // The other platforms get stand-ins, so that npm has all eight to choose from.
  const binaries = tempFolder(t);
  cpSync(join(packageRoot, 'dist', binary), join(binaries, binary));
  const flags = `--all --binaries "${binaries}"`;
  await t.test('is not packed while a binary is missing', () =>
    assert.rejects(release(t, flags), /lacks praisonai\./),
  );
  for (const target of readdirSync(join(packageRoot, 'npm'))) {
    const file = join(binaries, `praisonai.${target}.node`);
    if (!existsSync(file)) writeFileSync(file, 'a stand-in');
  }
  const { folder, origin, others, url, file } = await release(t, flags);
  const install = (what, cwd) =>
    shell(`npm install --ignore-scripts --no-audit --no-update-notifier --registry ${origin} ${what}`, cwd);

  const cwd = emptyProject(t);
  const installed = (...path) => join(cwd, 'node_modules', ...path);
  await assert.rejects(shell('cargo --version', cwd));
  await install(url, cwd);

  await t.test("installs only this platform's binary, and looks none of our names up in the registry", () => {
    const packages = readdirSync(installed()).filter((name) => !name.startsWith('.'));
    assert.deepEqual(packages, ['praisonai', platformPackage]);
    assert.deepEqual(
      others.filter((path) => path.includes('praisonai')),
      [],
    );
    for (const name of packages) assert.match(readFileSync(installed(name, 'LICENSE'), 'utf8'), /^MIT/);
  });

  await t.test('has no binary or script in its main package', () => {
    const files = readdirSync(installed('praisonai'), { recursive: true });
    assert.deepEqual(
      files.filter((name) => name.endsWith('.node')),
      [],
    );
    const manifest = JSON.parse(readFileSync(installed('praisonai/package.json')));
    assert.equal(manifest.scripts, undefined);
    assert.equal(Object.keys(manifest.optionalDependencies).length, 8);
  });

  for (const program of ['esm.mjs', 'commonjs.cjs', 'thread.mjs'])
    await t.test(`runs ${program}`, () => checkJob(t, `node ${program}`, cwd));

  await t.test('has the praisonai command', async () => {
    assert.match((await shell('praisonai runs', cwd)).stdout, /^completed .* advert$/m);
    await shell('praisonai report advert', cwd);
    assert.match(readFileSync(join(cwd, 'advert.html'), 'utf8'), /<!-- praisonai report -->/);
  });

  await t.test('names the peer that praisonai/bullmq needs', () =>
    assert.rejects(
      shell('node queue.mjs', cwd, { env: { TEST_REDIS_URL: origin.replace('http', 'redis') } }),
      /npm install (bullmq|ioredis)/,
    ),
  );

  await t.test('installs again from its lock file', async () => {
    await shell(`npm ci --ignore-scripts --no-audit --no-update-notifier --registry ${origin}`, cwd);
    await checkJob(t, 'node esm.mjs', cwd);
  });

  await t.test('without optional dependencies, gives a command that mends it', async () => {
    const bare = emptyProject(t);
    await install(`--omit=optional ${url}`, bare);
    const error = await shell('node esm.mjs', bare).then(assert.fail, (thrown) => thrown);
    await install(error.message.match(/Run: npm install (http\S+)/)[1], bare);
    await checkJob(t, 'node esm.mjs', bare);
  });

  await t.test('installs from two downloaded files with no network', async () => {
    const offline = emptyProject(t);
    const platformFile = join(folder, `${platformPackage}-${version}.tgz`);
    await install(`--offline --cache "${tempFolder(t)}" "${file}" "${platformFile}"`, offline);
    await checkJob(t, 'node esm.mjs', offline);
  });
});
