import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Makes a folder holding `files` (name to content), removes it when the test ends, and returns its path. */
export function tempFolder(t, files = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'praisonai-test-'));
  t.after(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content);
  return folder;
}
