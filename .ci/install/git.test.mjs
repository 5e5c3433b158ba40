// `npm install git+file://…`, which builds the engine.

import assert from 'node:assert/strict';
import { cpSync, existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { packageRoot, tempFolder } from '../../__test__/support/index.mjs';
import { checkJob, emptyProject, shell } from './support.mjs';

const withRust = { PATH: process.env.PATH };

/** A repository of the files as they are now, committed or not. */
async function repository(t) {
  const folder = tempFolder(t);
  const list = 'git ls-files -z --cached --others --exclude-standard';
  for (const path of (await shell(list, packageRoot)).stdout.split('\0'))
    if (path && existsSync(join(packageRoot, path))) cpSync(join(packageRoot, path), join(folder, path));
  await shell(
    'git init -q && git add -A && git -c user.name=test -c user.email=test@localhost commit -qm test',
    folder,
  );
  return folder;
}

test('a git URL', async (t) => {
  const clone = await repository(t);
  const url = `git+${pathToFileURL(clone)}`;

  await t.test('builds the engine and installs it, under a strict script policy', async () => {
    const cwd = emptyProject(t);
    writeFileSync(join(cwd, 'package.json'), JSON.stringify({ allowScripts: { [url]: true } }));
    // The checkout's cache leaves little but this crate to compile.
    const CARGO_TARGET_DIR = process.env.CARGO_TARGET_DIR ?? join(packageRoot, 'target');
    const options = { env: { ...withRust, CARGO_TARGET_DIR }, timeout: 1_200_000 };
    await shell(`npm install --strict-allow-scripts ${url}`, cwd, options);
    const packages = readdirSync(join(cwd, 'node_modules')).filter((name) => !name.startsWith('.'));
    assert.deepEqual(packages, ['praisonai']);
    await checkJob(t, 'node esm.mjs', cwd);
    assert.match((await shell('praisonai runs', cwd)).stdout, /^completed .* advert$/m);
  });

  await t.test('is not built by an install in the clone itself', async () => {
    await shell('npm run prepare', clone);
    assert.ok(!existsSync(join(clone, 'dist')));
  });

  await t.test('says so when there is no Rust to build with', () =>
    assert.rejects(shell(`npm --prefix "${clone}" run prepare`, emptyProject(t)), /needs Rust/),
  );
});
