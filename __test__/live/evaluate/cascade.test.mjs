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

// CASCADE_ROWS=864 runs them all. CASCADE_CHECKED=100 compares only a sample of them with the model's answers.
test('a cascade on a real model agrees with it as often as it promises', async (t) => {
  const all = STARTS.flatMap((start) =>
    ITEMS.flatMap((item) => OPINIONS.map((is) => `${start} ${item} ${is}.`)),
  );
  const rows = all.slice(0, Number(process.env.CASCADE_ROWS ?? 240));
  const task = { name: 'sort', description: 'Review: {{item}}', loopOver: 'rows', caching: true };
  const agent = liveAgent({ instructions: 'Say whether the review is positive or negative.' });
  const outputSchema = z.object({ mood: z.enum(['positive', 'negative']) });
  // A request that waits in a small server's queue would time out.
  const run = (own) =>
    new Team({
      agents: [agent],
      tasks: [{ ...task, outputSchema, ...own }],
      concurrency: 2,
      verbose: false,
    }).run({ rows });

  const learnt = await run({ cascade: { agreement: 0.9 } });
  assert.equal(learnt.status, 'completed');
  const { tasks } = await run({ sample: Number(process.env.CASCADE_CHECKED ?? rows.length) });
  const same = tasks.filter(({ parsed, index }) => parsed?.mood === learnt.tasks[index].parsed.mood).length;
  t.diagnostic(JSON.stringify({ ...learnt.cascades.sort, same, checked: tasks.length }));
  assert.equal(learnt.usage.requests, learnt.cascades.sort.asked);
  assert.ok(same >= 0.9 * tasks.length, `${same} of ${tasks.length}`);
});
