import { evaluate, Team, type ScoredRow } from 'praisonai';

const team = new Team({ tasks: [{ name: 'sort', description: '{{text}}', inputFile: 'in.csv', sample: 5 }] });

const { variants } = await evaluate(team, {
  task: 'sort',
  expected: { topic: '{{label}}' },
  variants: { current: {}, cheap: { llm: 'small', temperature: 0 }, terse: { description: '{{text}}' } },
});
export const interval: [number, number] = variants.cheap.interval;
// @ts-expect-error There is no such variant.
void variants.other;

const score = ({ item, output }: ScoredRow<{ label: string }>) => item.label === output.raw;
const scored = await evaluate(team, { task: 'sort', score, hide: ['label'] });
export const label: string | undefined = scored.variants.current.misses[0]?.item.label;
// @ts-expect-error A score is right or wrong.
await evaluate(team, { task: 'sort', score: () => 0.5 });
// @ts-expect-error All variants run on the same rows.
await evaluate(team, { task: 'sort', score, variants: { other: { inputFile: 'other.csv' } } });
