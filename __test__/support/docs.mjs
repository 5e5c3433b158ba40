// Finds the programs in the README and the manual, and runs them.

import assert from 'node:assert/strict';
import { mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { modelServer, packageRoot, runNode, tempFolder } from './index.mjs';
import { meteringServer } from './metering/index.mjs';
import { proxyServer } from './proxy.mjs';

export const FENCE = /^( *)```(\w*)(.*)\n([^]*?)^\1```$/gm;
const IMPORTABLE = {
  praisonai: packageRoot,
  '@ai-sdk': join(packageRoot, 'node_modules/@ai-sdk'),
  '@modelcontextprotocol': join(packageRoot, 'node_modules/@modelcontextprotocol'),
  '@opentelemetry': join(packageRoot, 'node_modules/@opentelemetry'),
  '@types': join(packageRoot, 'node_modules/@types'),
  zod: join(packageRoot, 'node_modules/zod'),
};
const URL_VARIABLES = ['OPENAI_BASE_URL', 'ANTHROPIC_BASE_URL', 'GOOGLE_GEMINI_BASE_URL'];

const manual = readdirSync(join(packageRoot, 'docs'), { recursive: true }).filter((name) =>
  name.endsWith('.md'),
);
export const pages = ['README.md', ...manual.map((name) => `docs/${name.replaceAll('\\', '/')}`)];
export const read = (path) => readFileSync(join(packageRoot, path), 'utf8').replaceAll('\r\n', '\n');

export const fileIn = (words) => words.match(/\bfile=(\S+)/)?.[1];

/** The pages whose programs the reader saves and runs by name. Each has a test of its own. */
export const isWalkthrough = (page) => page === 'docs/tutorial.md' || page.startsWith('docs/recipes/');

export function programsOf(page) {
  const text = read(page);
  const programs = [];
  const files = {};
  for (const { 2: language, 3: words, 4: body, index } of text.matchAll(FENCE)) {
    const file = fileIn(words);
    if (file) files[file] = body;
    else if (words.trim() === 'output') programs.at(-1).output = body;
    else if (language === 'js') {
      const line = text.slice(0, index).split('\n').length;
      const needs = words.match(/\bneeds=(\S+)/)?.[1];
      programs.push({ place: `${page}:${line}`, needs, files: { ...files, 'main.mjs': body } });
    }
  }
  return programs;
}

/** The blocks of a page that are marked `file=`, by that name. */
export function filesOf(page) {
  const blocks = Array.from(read(page).matchAll(FENCE), ({ 3: words, 4: body }) => [fileIn(words), body]);
  return Object.fromEntries(blocks.filter(([name]) => name));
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

export function mockAnswer(prompt, { body }) {
  const schema = body.response_format?.json_schema?.schema;
  return schema ? JSON.stringify(sample(schema)) : 'A mock answer.';
}

/** A fresh folder that holds `files`, and can import what the docs do. */
export function projectFolder(t, files) {
  const cwd = tempFolder(t, files);
  mkdirSync(join(cwd, 'node_modules'));
  for (const [name, path] of Object.entries(IMPORTABLE))
    symlinkSync(path, join(cwd, 'node_modules', name), 'junction');
  return cwd;
}

/** `prepare` is given the program's folder and environment before it starts. */
export async function checkProgram(t, { files, output }, prepare) {
  const cwd = projectFolder(t, files);
  const needsProviders = /\b(batch|web): /.test(files['main.mjs']);
  const model = needsProviders
    ? (await meteringServer(t)).options('gpt-4o-mini')
    : await modelServer(t, mockAnswer);
  // A model call to any other host ends at this proxy, which refuses it.
  const deadEnd = await proxyServer(t);
  const env = { ALL_PROXY: deadEnd.url, NO_PROXY: '127.0.0.1' };
  for (const name of URL_VARIABLES) env[name] = model.baseUrl;

  await prepare?.(cwd, env);
  const { code, stdout, stderr } = await runNode(['main.mjs'], { cwd, env });
  assert.deepEqual(deadEnd.seen, [], 'The program called a server other than the mock.');
  assert.equal(code, 0, stderr);
  assert.doesNotMatch(stderr, /has no effect|not yet honoured/);
  if (output !== undefined) assert.equal(stdout, output);
}
