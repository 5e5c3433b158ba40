import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Team } from 'praisonai';
import { z } from 'zod';
import { liveAgent } from '../local-model.mjs';

const ITEMS = 'kettle lamp chair phone jacket book blender tent radio desk watch rug'.split(' ');
const OPINIONS =
  `is wonderful, is excellent, works great, is perfect, made me happy, is lovely, is terrible, is awful,
  broke at once, is useless, made me angry, is horrible`.split(/,\s+/);
const STARTS = ['The', 'This', 'My new', 'Your', 'That', 'Our'];

// CASCADE_ROWS=864 runs them all.
test('a cascade on a real model agrees with it as often as it promises', async (t) => {
  const all = STARTS.flatMap((start) =>
    ITEMS.flatMap((item) => OPINIONS.map((is) => `${start} ${item} ${is}.`)),
  );
  const rows = all.slice(0, Number(process.env.CASCADE_ROWS ?? 240));
  const task = { name: 'sort', description: 'Review: {{item}}', loopOver: 'rows', caching: true };
  const agent = liveAgent({ instructions: 'Say whether the review is positive or negative.' });
  const outputSchema = z.object({ mood: z.enum(['positive', 'negative']) });
  const run = (cascade) =>
    new Team({ agents: [agent], tasks: [{ ...task, outputSchema, cascade }], verbose: false }).run({ rows });

  const [learnt, asked] = [await run({ agreement: 0.9 }), await run(false)];
  const same = learnt.tasks.filter(({ parsed }, at) => parsed.mood === asked.tasks[at].parsed.mood).length;
  t.diagnostic(JSON.stringify({ ...learnt.cascades.sort, same }));
  assert.equal(learnt.usage.requests, learnt.cascades.sort.asked);
  assert.ok(same >= 0.9 * rows.length, `${same} of ${rows.length}`);
});
