// Runs every `js` block of the README and the manual as a whole program, in an empty folder, against a mock model.
//
// Words after a fence's language, which renderers do not show, say more:
//   ```csv file=orders.csv   is written to that folder for every later program on the page
//   ```text output           is exactly what the program before it prints

import assert from 'node:assert/strict';
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, test } from 'node:test';
import { modelServer, packageRoot, runNode, tempFolder } from './support/index.mjs';
import { proxyServer } from './support/proxy.mjs';

const FENCE = /^( *)```(\w*)(.*)\n([^]*?)^\1```$/gm;
const IMPORTABLE = {
  praisonai: packageRoot,
  '@ai-sdk': join(packageRoot, 'node_modules/@ai-sdk'),
  '@modelcontextprotocol': join(packageRoot, 'node_modules/@modelcontextprotocol'),
  '@opentelemetry': join(packageRoot, 'node_modules/@opentelemetry'),
  zod: join(packageRoot, 'node_modules/zod'),
};
const URL_VARIABLES = ['OPENAI_BASE_URL', 'ANTHROPIC_BASE_URL', 'GOOGLE_GEMINI_BASE_URL'];

const manual = readdirSync(join(packageRoot, 'docs')).filter((name) => name.endsWith('.md'));
const pages = ['README.md', ...manual.map((name) => `docs/${name}`)];
const read = (path) => readFileSync(join(packageRoot, path), 'utf8').replaceAll('\r\n', '\n');

function programsOf(page) {
  const text = read(page);
  const programs = [];
  const files = {};
  for (const { 2: language, 3: words, 4: body, index } of text.matchAll(FENCE)) {
    const file = words.match(/\bfile=(\S+)/)?.[1];
    if (file) files[file] = body;
    else if (words.trim() === 'output') programs.at(-1).output = body;
    else if (language === 'js') {
      const line = text.slice(0, index).split('\n').length;
      programs.push({ place: `${page}:${line}`, files: { ...files, 'main.mjs': body } });
    }
  }
  return programs;
}

/** A value that fits a plain JSON Schema. */
function sample(schema) {
  if ('const' in schema) return schema.const;
  if (schema.enum) return schema.enum[0];
  if (schema.anyOf) return sample(schema.anyOf[0]);
  switch ([schema.type].flat()[0]) {
    case 'object':
      return Object.fromEntries(
        Object.entries(schema.properties ?? {}).map(([key, one]) => [key, sample(one)]),
      );
    case 'array':
      return Array.from({ length: schema.minItems ?? 1 }, () => sample(schema.items ?? {}));
    case 'integer':
    case 'number':
      return Math.min(Math.max(1, schema.minimum ?? 1), schema.maximum ?? Infinity);
    case 'boolean':
      return true;
    case 'null':
      return null;
    default:
      return 'text'.padEnd(schema.minLength ?? 0, 't').slice(0, schema.maxLength);
  }
}

function mockAnswer(prompt, { body }) {
  const schema = body.response_format?.json_schema?.schema;
  return schema ? JSON.stringify(sample(schema)) : 'A mock answer.';
}

async function runProgram(t, files) {
  const cwd = tempFolder(t, files);
  mkdirSync(join(cwd, 'node_modules'));
  for (const [name, path] of Object.entries(IMPORTABLE))
    symlinkSync(path, join(cwd, 'node_modules', name), 'junction');

  const model = await modelServer(t, mockAnswer);
  // A model call to any other host ends at this proxy, which refuses it.
  const deadEnd = await proxyServer(t);
  const env = { ALL_PROXY: deadEnd.url, NO_PROXY: '127.0.0.1' };
  for (const name of URL_VARIABLES) env[name] = model.baseUrl;

  const outcome = await runNode(['main.mjs'], { cwd, env });
  assert.deepEqual(deadEnd.seen, [], 'The program called a server other than the mock.');
  return outcome;
}

describe('programs in the docs', { concurrency: 3 }, () => {
  for (const { place, files, output } of pages.flatMap(programsOf)) {
    test(`${place} runs`, async (t) => {
      const { code, stdout, stderr } = await runProgram(t, files);
      assert.equal(code, 0, stderr);
      assert.doesNotMatch(stderr, /has no effect|not yet honoured/);
      if (output !== undefined) assert.equal(stdout, output);
    });
  }
});

test('every relative link in the docs leads to a file', () => {
  for (const page of pages) {
    const prose = read(page).replace(FENCE, '');
    for (const [, target] of prose.matchAll(/\]\((?!\w+:)([^)#]+)[^)]*\)/g)) {
      assert.ok(existsSync(join(packageRoot, dirname(page), target)), `${page} links to ${target}`);
    }
  }
});

test('docs/errors.md has a row for each error code, and for no other', () => {
  const codes = read('index.d.ts')
    .match(/type ErrorCode =([^;]*)/)[1]
    .match(/[A-Z_]+/g);
  const rows = read('docs/errors.md').match(/(?<=^\| `)[A-Z_]+(?=` \|)/gm);
  assert.deepEqual(rows.toSorted(), codes.toSorted());
});
