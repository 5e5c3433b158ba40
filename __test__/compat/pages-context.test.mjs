import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  Chunking,
  ContextOptimizer,
  createChunking,
  createContextBudgeter,
  createContextManager,
  createContextOptimizer,
} from 'praisonai';
import { modelServer } from '../support/index.mjs';

const contents = (all) => all.map(({ content }) => content);

test('chunks by size overlap, and merge back into the text', () => {
  const chunker = createChunking({ chunkSize: 4, overlap: 1 });
  const chunks = chunker.chunk('abcdefghij');
  assert.deepEqual(contents(chunks), ['abcd', 'defg', 'ghij']);
  assert.deepEqual(contents(chunker.mergeSmallChunks(chunks, 100)), ['abcdefghij']);
  assert.deepEqual(chunker.chunk(''), []);
  assert.throws(() => new Chunking({ chunkSize: 4, overlap: 4 }), /must be less than chunkSize/);
});

test('each strategy cuts at its own breaks', () => {
  const chunker = new Chunking();
  assert.deepEqual(contents(chunker.chunkBySentence('It is 3.5 kg. Heavy!  はい。No')), [
    'It is 3.5 kg.',
    'Heavy!',
    'はい。',
    'No',
  ]);
  assert.deepEqual(contents(chunker.chunkByParagraph('a\nb\r\n\r\n\nc')), ['a\nb', 'c']);
  const fenced = '# A\n```\n# comment\n```';
  assert.deepEqual(contents(chunker.chunkBySemantic(`${fenced}\n## B\nb`)), [fenced, '## B\nb']);
});

test('no strategy loses a character, halves one, or passes the size', () => {
  const whole = 'Tea 🍵🍵🍵 time. Again!\n\n# Next\n🍵 and more words here';
  for (const strategy of ['size', 'sentence', 'paragraph', 'semantic'])
    for (let chunkSize = 2; chunkSize < 9; chunkSize++)
      for (const overlap of [0, 1, chunkSize - 1]) {
        const left = whole.split('');
        for (const { content, startOffset, endOffset } of new Chunking({
          strategy,
          chunkSize,
          overlap,
        }).chunk(whole)) {
          assert.equal(content, whole.slice(startOffset, endOffset));
          assert.ok(
            content.isWellFormed() && content.length <= chunkSize,
            `${content} in ${chunkSize}, ${overlap}`,
          );
          left.fill(' ', startOffset, endOffset);
        }
        assert.equal(left.join('').trim(), '');
      }
});

test('a context keeps the most important items that fit, in their order', () => {
  const context = createContextManager({ maxTokens: 10, tokenRatio: 1, minPriority: 0.2 });
  for (const [content, priority] of [
    ['aaaa', 0.6],
    ['bbbb', 0.3],
    ['cccc', 0.9],
    ['d', 0.1],
  ])
    context.add({ content, priority });
  assert.deepEqual([context.build(), context.getTokenCount()], ['aaaa\n\ncccc', 19]);
  context.clear();
  assert.deepEqual(context.getItems(), []);
});

test('a budget is shared out by its strategy, and never overdrawn', () => {
  for (const [strategy, shares] of [
    ['priority', [20, 60]],
    ['proportional', [40, 40]],
    ['fixed', [60, 20]],
  ]) {
    const budgeter = createContextBudgeter({ totalBudget: 100, responseReserve: 20, strategy });
    const [low, high] = [budgeter.allocate('old', 60, 1), budgeter.allocate('new', 60, 9)];
    assert.deepEqual([low.tokens, high.tokens], shares);
    assert.deepEqual([budgeter.use(low.id, low.tokens + 1), budgeter.use(low.id, 5)], [false, true]);
    assert.deepEqual(budgeter.getStats(), { total: 100, reserved: 20, allocated: 80, used: 5, available: 0 });
  }
});

const NOTES = [
  { content: 'Jam', priority: 0.9, timestamp: 1 },
  { content: 'jam', priority: 0.1, timestamp: 2 },
  { content: 'tea', priority: 0.5, timestamp: 3 },
];

test('an optimizer applies strategies until the items fit, and says if they never do', async () => {
  const optimize = (targetTokens, ...strategies) =>
    createContextOptimizer({ targetTokens, tokenRatio: 1, strategies }).optimize(NOTES);
  for (const [strategy, kept] of [
    ['deduplicate', ['Jam', 'tea']],
    ['truncate-low-priority', ['Jam', 'tea']],
    ['truncate-old', ['jam', 'tea']],
    ['compress', ['J', 'j', 't']],
  ]) {
    const result = await optimize(8, strategy, 'compress');
    assert.deepEqual([contents(result.optimized), result.strategy, result.fits], [kept, strategy, true]);
  }
  assert.equal((await optimize(13, 'compress')).strategy, 'none');
  const { fits, tokensSaved, removed } = await optimize(3, 'deduplicate');
  assert.deepEqual([fits, tokensSaved, contents(removed)], [false, 5, ['jam']]);
});

test("'summarize' asks a model", async (t) => {
  const server = await modelServer(t, 'food');
  const options = { targetTokens: 1, strategies: ['summarize'], llmConfig: { baseUrl: server.baseUrl } };
  assert.deepEqual(contents((await new ContextOptimizer(options).optimize(NOTES)).optimized), ['food']);
  assert.deepEqual(server.prompts(), ['Jam\n\njam\n\ntea']);
});
