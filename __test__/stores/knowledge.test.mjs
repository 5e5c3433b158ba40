import assert from 'node:assert/strict';
import { truncateSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { createKnowledgeBase, KnowledgeBase } from 'praisonai';
import { tempFolder } from '../support/index.mjs';

const FAQ = {
  returns: 'Our return policy allows returns within 30 days.',
  shipping: 'Shipping takes 3-5 business days.',
  support: 'Contact support at help@example.com.',
};

async function baseOf(texts, options) {
  const kb = createKnowledgeBase(options);
  await kb.addBatch(Object.entries(texts).map(([id, content]) => ({ id, content })));
  return kb;
}

const ids = (matches) => matches.map(({ document }) => document.id);

test('a natural question finds its document, whatever the endings of its words', async () => {
  const kb = await baseOf(FAQ);
  assert.deepEqual(ids(await kb.search('What are your policies on returning things?')), ['returns']);
  assert.deepEqual(ids(await kb.search('How many days until it is shipped?')), ['shipping', 'returns']);
  assert.deepEqual(await kb.search('penguins'), []);
});

test('punctuation and search syntax in a query are just text', async () => {
  const kb = await baseOf(FAQ);
  for (const query of ['"support', 'NOT support', 'body:support*', 'NEAR(support) ^-', "support'); --"]) {
    assert.deepEqual(ids(await kb.search(query)), ['support'], query);
  }
  for (const query of ['', ' ', '*', '?!()']) assert.deepEqual(await kb.search(query), []);
});

test('a query may be a whole long prompt', async () => {
  const padding = Array.from({ length: 20_000 }, (_, n) => `word${n}`).join(' ');
  assert.deepEqual(ids(await (await baseOf(FAQ)).search(`${padding} Who do I contact?`)), ['support']);
});

const LANGUAGES = {
  Chinese: ['退货政策是什么？', '我们的退货政策允许三十天内退货。', '运输需要三到五个工作日。'],
  'Chinese, by one character': ['猫', '我家的猫喜欢鱼。', '我家的狗喜欢肉。'],
  Japanese: ['返品はできますか', '商品は三十日以内に返品できます。', '配送には五日かかります。'],
  Thai: ['ขอคืนเงินได้อย่างไร', 'ลูกค้าสามารถขอคืนเงินภายในสามสิบวัน', 'การจัดส่งใช้เวลาห้าวันทำการ'],
  Korean: ['환불은 어떻게 하나요', '환불을 원하시면 연락하세요', '배송은 오일 걸립니다'],
  Russian: ['Сколько стоит доставка?', 'Срок доставки пять дней', 'Возврат в течение месяца'],
  Arabic: ['ما هي مدة الشحن؟', 'شَحْن الطلب خلال خمسة أيام', 'يمكن إرجاع المنتج'],
  Hindi: ['वापसी कैसे करें', 'तीस दिन में वापसी संभव है', 'डिलीवरी में पाँच दिन लगते हैं'],
  French: ['delai de livraison', 'Le DÉLAI est de cinq jours', 'Retours sous un mois de plus'],
};
for (const [language, [question, right, wrong]] of Object.entries(LANGUAGES)) {
  test(`a question finds its passage in ${language}`, async () => {
    assert.deepEqual(ids(await (await baseOf({ right, wrong, ...FAQ })).search(question, 1)), ['right']);
  });
}

test('a long document gives the passage that matches, and get() gives all of it', async () => {
  const filler = `# Other\n\n${'Nothing of note happens here. '.repeat(45)}`;
  const section = `# Refunds\n\n${'Refunds reach your card in nine days. '.repeat(20).trim()}`;
  const document = {
    id: 'manual',
    content: [filler, filler, section, filler].join('\n\n'),
    metadata: { v: 2 },
  };
  const kb = new KnowledgeBase();
  await kb.add(document);
  const matches = await kb.search('When will I be refunded?');
  assert.deepEqual(
    matches.map((match) => match.document),
    [{ ...document, content: section }],
  );
  assert.deepEqual([kb.get('manual'), kb.size], [document, 1]);
});

test('get, list, size, delete and clear are synchronous', async () => {
  const kb = await baseOf(FAQ);
  assert.deepEqual(kb.get('shipping'), { id: 'shipping', content: FAQ.shipping });
  assert.deepEqual(
    [kb.delete('shipping'), kb.delete('shipping'), kb.get('shipping')],
    [true, false, undefined],
  );
  assert.deepEqual([kb.list().map(({ id }) => id), kb.size], [['returns', 'support'], 2]);
  assert.deepEqual(ids(await kb.search('days')), ['returns']);
  kb.clear();
  assert.deepEqual([kb.list(), await kb.search('days')], [[], []]);
});

test('a document replaces the one with its id, and one with no id gets its own', async () => {
  const kb = await baseOf(FAQ);
  await kb.add({ id: 'shipping', content: 'Delivery is overnight.' });
  assert.deepEqual([ids(await kb.search('overnight')), await kb.search('business')], [['shipping'], []]);
  const { id } = await kb.add({ content: 'Gift wrap is free.' });
  assert.deepEqual([ids(await kb.search('gifts')), kb.size], [[id], 4]);
});

test('calls take effect in the order they are made, awaited or not', async () => {
  const kb = new KnowledgeBase();
  const before = kb.search('red');
  void kb.addBatch(Array.from({ length: 500 }, (_, n) => ({ id: `${n}`, content: 'blue' })));
  void kb.add({ id: 'a', content: 'red' });
  const between = kb.search('red');
  assert.deepEqual([kb.size, kb.delete('a')], [501, true]);
  void kb.add({ id: 'b', content: 'red' });
  const after = kb.search('red');
  assert.deepEqual((await Promise.all([before, between, after])).map(ids), [[], ['a'], ['b']]);
});

test('the event loop turns while a batch is stored', async () => {
  const documents = Array.from({ length: 5000 }, (_, n) => ({ content: `document ${n}` }));
  const stored = new KnowledgeBase().addBatch(documents).then(() => 'stored');
  assert.equal(
    await Promise.race([stored, new Promise((turned) => setImmediate(turned, 'turned'))]),
    'turned',
  );
  await stored;
});

test('maxResults, a limit, topK and similarityThreshold bound the results', async () => {
  const texts = { both: 'green tea', one: 'green grass', other: 'green leaves' };
  const kb = await baseOf(texts, { maxResults: 1 });
  assert.deepEqual(ids(await kb.search('green tea')), ['both']);
  assert.deepEqual(ids(await kb.search('green tea', 2)), ['both', 'other']);
  assert.deepEqual(ids(await kb.search('green tea', { topK: 3 })), ['both', 'other', 'one']);
  assert.deepEqual(ids(await (await baseOf(texts, { similarityThreshold: 0.5 })).search('green tea')), [
    'both',
  ]);
});

test('a batch with a mistake adds nothing', async () => {
  const kb = new KnowledgeBase();
  await assert.rejects(kb.addBatch([{ content: 'fine' }, { id: 'b', content: 7 }]), {
    code: 'INVALID_OPTION',
    message: 'KnowledgeBase document "b": content must be a string, not 7.',
  });
  await assert.rejects(kb.add('notes.md'), /a document must be an object such as \{ id, content \}/);
  await assert.rejects(kb.add({ id: 'a' }), /content must be a string, not undefined/);
  assert.equal(kb.size, 0);
});

test('addFile reads text in its own encoding, and nothing else reads a path', async (t) => {
  const text = '# Café\n\nThe crème brûlée is très célèbre.';
  const files = {
    'plain.md': text,
    'marked.md': `\ufeff${text}`,
    'wide.txt': Buffer.from(`\ufeff${text}`, 'utf16le'),
    'old.txt': Buffer.from(text, 'latin1'),
  };
  const folder = tempFolder(t, files);
  const kb = new KnowledgeBase();
  await kb.add({ content: join(folder, 'plain.md') });
  assert.deepEqual(await kb.search('creme'), []);
  for (const source of Object.keys(files).map((name) => join(folder, name))) {
    assert.deepEqual(await kb.addFile(source), { id: source, content: text, metadata: { source } });
  }
  const source = join(folder, 'plain.md');
  await kb.addFile(source);
  await kb.addFile(source, { id: 'menu', metadata: { year: 2020 } });
  assert.deepEqual(kb.get('menu').metadata, { source, year: 2020 });
  assert.equal((await kb.search('creme', 10)).length, 5);
});

test('addFile names a file that is missing, not text or too large', async (t) => {
  const folder = tempFolder(t, { 'a.pdf': '%PDF-1.7\n', 'a.docx': 'PK\x03\x04\0\0', 'huge.txt': '' });
  truncateSync(join(folder, 'huge.txt'), 65 << 20);
  const kb = new KnowledgeBase();
  const add = (name) => kb.addFile(join(folder, name));
  await assert.rejects(add('gone.md'), { code: 'BAD_FILE', message: /gone\.md: The file cannot be read/ });
  await assert.rejects(add('a.pdf'), { code: 'BAD_FILE', message: /a\.pdf: The file is not text/ });
  await assert.rejects(add('a.docx'), { code: 'BAD_FILE', message: /a\.docx: The file is not text/ });
  await assert.rejects(add('.'), { code: 'BAD_FILE', message: /This is not a file/ });
  await assert.rejects(add('huge.txt'), { code: 'TOO_LARGE', message: /limit of 64 MB/ });
  assert.equal(kb.size, 0);
});

test('a batch that holds an id twice is refused whole', async () => {
  const kb = new KnowledgeBase();
  const twins = ['one', 'two'].map((content) => ({ id: 'a', content }));
  await assert.rejects(kb.addBatch(twins), { message: "KnowledgeBase: the id 'a' is given twice." });
  assert.equal(kb.size, 0);
});

test('a long batch lets the event loop turn, and still takes effect whole and in order', async () => {
  const kb = createKnowledgeBase();
  const documents = (tag) => Array.from({ length: 3500 }, (_, id) => ({ id: `${id}`, content: tag }));
  const first = documents('first');
  const calls = [kb.addBatch(first), kb.add({ id: '3499', content: 'second' })];
  first.length = 0;
  assert.deepEqual([kb.size, kb.get('3499').content], [3500, 'second']);
  assert.equal((await Promise.all(calls))[0].length, 3500);

  await assert.rejects(kb.addBatch([...documents('third'), { id: '0', content: 'x' }]), /given twice/);
  assert.equal(kb.get('0').content, 'first');

  let hasTurned = false;
  const last = {
    id: 'last',
    get content() {
      return `turned: ${hasTurned}`;
    },
  };
  setImmediate(() => (hasTurned = true));
  await kb.addBatch([...documents('fourth'), last]);
  assert.equal(kb.get('last').content, 'turned: true');
});
