import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fixture } from './fixture.mjs';
import { tempFolder } from './index.mjs';

/** As `fixture`, with a folder that holds `files` and the teams' run store. */
export async function fileFixture(t, files, script) {
  const base = await fixture(t, script);
  const folder = tempFolder(t, files);
  const at = (name) => join(folder, name);
  const read = (name) => readFileSync(at(name), 'utf8');
  return {
    ...base,
    folder,
    at,
    read,
    rows: (name) =>
      read(name)
        .split('\n')
        .filter(Boolean)
        .map((line) => JSON.parse(line)),
    team: (tasks, options) => base.team(tasks, { store: `sqlite:${at('runs.db')}`, ...options }),
  };
}
