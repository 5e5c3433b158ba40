// Fails if a folder uses one that comes after it, if imports form a cycle, or if a folder holds too many files.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { posix } from 'node:path';

/** Each folder may use only those before it. */
const LAYERS = {
  src: 'core cascade host io output model store agent task team binding'.split(' '),
  js: 'generated shared native model stores report agent team evaluate compat mcp index.ts bullmq testing cli'.split(
    ' ',
  ),
};
const MOST_FILES = 25;

const listing = ['ls-files', '--cached', '--others', '--exclude-standard'];
const files = execFileSync('git', listing, { encoding: 'utf8' }).trim().split('\n');
const faults = [];

function checkDirection(file, used) {
  const [root, own] = file.split('/');
  const layers = LAYERS[root];
  if (!layers.includes(own)) faults.push(`${file} is in no layer.`);
  else if (layers.indexOf(used) > layers.indexOf(own)) faults.push(`${file} uses ${root}/${used}.`);
}

for (const file of files.filter((path) => /^src\/.+\/.*\.rs$/.test(path))) {
  const code = readFileSync(file, 'utf8').replace(/\/\/.*/g, '');
  for (const [, names] of code.matchAll(/\bcrate::(\w+|\{[^;]*)/g))
    for (const name of new Set(names.match(/(?<!::)\b\w+/g))) checkDirection(file, name);
}

const imports = new Map();
for (const file of files.filter((path) => /^js\/.*\.ts$/.test(path))) {
  const specifiers = readFileSync(file, 'utf8').matchAll(/(?:from |import\(?|require\() ?'(\.[^']*)'/g);
  const targets = Array.from(specifiers, ([, specifier]) => posix.join(posix.dirname(file), specifier))
    .flatMap((path) => [`${path}.ts`, `${path}.d.ts`, `${path}/index.ts`])
    .filter((path) => files.includes(path));
  imports.set(file, new Set(targets));
  for (const layer of new Set(targets.map((path) => path.split('/')[1]))) checkDirection(file, layer);
}

const done = new Set();
function findCycles(file, path) {
  if (path.includes(file)) faults.push(`Cycle: ${[...path.slice(path.indexOf(file)), file].join(' → ')}`);
  else if (!done.has(file)) {
    for (const target of imports.get(file)) findCycles(target, [...path, file]);
    done.add(file);
  }
}
for (const file of imports.keys()) findCycles(file, []);

const folders = files.map(posix.dirname);
for (const folder of new Set(folders)) {
  const count = folders.filter((other) => other === folder).length;
  if (count > MOST_FILES) faults.push(`${folder} holds ${count} files, and the limit is ${MOST_FILES}.`);
}

console.log(faults.join('\n') || 'The layout holds.');
process.exitCode = faults.length > 0 ? 1 : 0;
