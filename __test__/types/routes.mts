// Routing and loops, and mistakes in them that the compiler must catch.

import { Task, Team, type LoopOptions, type RoutingTable, type TaskOptions } from 'praisonai';

const publish = new Task({ name: 'publish', description: 'publish it' });
const archive = { name: 'archive', description: 'archive it' };
const routing: RoutingTable = { approve: [publish, archive], revise: 'write', default: [] };
const rows: LoopOptions = { inputFile: 'rows.csv', header: true, concurrency: 4, outageTimeout: 5000 };

// An array declared apart from the team has widened types, and each table lacks the other's keys.
const tasks = [
  { name: 'write', description: 'write it', isStart: true, nextTasks: ['review'], rerun: true },
  { name: 'review', description: 'review it', routing: { good: ['score'], bad: ['write'] } },
  { name: 'legal', description: 'check it', routing: { clear: 'publish' } },
  { name: 'score', description: 'score it', when: 'score > 8', thenTask: 'legal', elseTask: 'exit' },
];
const decide: TaskOptions = { description: 'decide', taskType: 'decision', condition: routing };

const report = await new Team({
  process: 'workflow',
  maxSteps: 10,
  tasks: [
    ...tasks,
    decide,
    publish,
    archive,
    { description: '{{city}}', taskType: 'loop', loopOver: 'cities', loopVar: 'city' },
    { ...rows, handler: ({ item, index }) => `${index?.toFixed()} ${(item as { id: string }).id}` },
    { handler: ({ results }) => results.rows?.items?.map(({ raw }) => raw.length) },
  ],
}).run({ cities: ['Lima'] });
const index: number | undefined = report.tasks[0]?.index;
console.log(index, report.tasks[0]?.error?.code === 'MAX_STEPS');

// @ts-expect-error loopOver is the name of a variable.
new Task({ description: 'x', loopOver: ['Lima'] });
// @ts-expect-error A condition is text.
new Task({ description: 'x', when: () => true, thenTask: 'a' });
// @ts-expect-error A row holds tasks.
new Task({ description: 'x', routing: { yes: 1 } });
// @ts-expect-error There is no such type of task.
new Task({ description: 'x', taskType: 'router' });
// @ts-expect-error An item may be anything.
new Task({ loopOver: 'cities', handler: ({ item }) => item.name });
