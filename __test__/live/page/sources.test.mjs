// What a web page calls itself is text on the run page.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { fixture } from '../../support/fixture.mjs';
import { CHAT, searched } from '../../web/replies.mjs';
import { openReport, pagesOf } from './desk.mjs';

test('sources are links, and their titles stay text', async (t) => {
  const source = { url: 'https://a.example/?q="><b>', title: '</script><img src=x>' };
  const { team, agent } = await fixture(t, [searched(CHAT, { text: 'It is so.', cited: [source] })]);
  const task = { description: 'Is it so?', web: true, agent: agent({ llm: 'gpt-5-search-api' }) };
  for (const html of Object.values((await pagesOf(t, team, [task])).pages)) {
    const { page, parts, troubles } = await openReport(t, html);
    await page.waitForSelector('.sources a', { state: 'attached' });
    assert.deepEqual(await parts('.sources li'), [[source.title, 'a.example']]);
    assert.equal(await page.locator('.sources a').getAttribute('href'), source.url);
    assert.equal(await page.locator('#detail dt:text-is("Searches") + dd').textContent(), '1');
    assert.deepEqual(troubles, []);
  }
});
