// The types that `resultOf()`, `generate()` and a loop's item are given.

import { Agent, Task, Team } from 'praisonai';
import type { Handler, HandlerContext, RunReport, TaskOptions, TaskOutput, TaskResult } from 'praisonai';
import { z } from 'zod';

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
/** `is<T>()(value)` compiles only if the value's type is exactly `T`. */
declare function is<Wanted>(): <Given>(
  value: Given,
  ...differs: Same<Given, Wanted> extends true ? [] : [never]
) => void;
declare const report: RunReport;
declare const coin: boolean;

const Kind = z.object({ kind: z.enum(['refund', 'spam']) });
const Order = z.object({ sum: z.string().transform(Number) });
type Kind = z.output<typeof Kind>;
type Order = { sum: number };

// One answer.
const sort = new Task({ name: 'sort', description: 'Sort', outputSchema: Kind });
const order = new Task({ name: 'order', description: 'Extract', outputPydantic: Order });
const plain = { description: 'Extract', outputConfig: { pydanticModel: Order } };
is<Kind>()(report.resultOf(sort).parsed);
is<Kind>()(report.resultOf(sort).pydantic);
is<Order>()(report.resultOf(order).parsed);
is<Order>()(report.resultOf(plain).parsed);
is<TaskOutput>()(report.resultOf('sort'));
is<unknown>()(report.resultOf(new Task('Write')).parsed);
is<unknown>()(report.resultOf(sort as Task).parsed);
is<unknown>()(report.resultOf(plain as TaskOptions).parsed);
is<unknown>()(report.resultOf(new Task({ description: 'x', outputSchema: coin ? Kind : undefined })).parsed);
for (const task of [sort, order]) is<Kind | Order>()(report.resultOf(task).parsed);
export const named: TaskResult<typeof sort> = report.resultOf(sort);
// @ts-expect-error: not a field of the schema.
void report.resultOf(sort).parsed.sum;
// @ts-expect-error: not a task.
report.resultOf(3);

const json = new Task({
  description: 'Rate',
  outputSchema: {
    type: 'object',
    properties: {
      stars: { type: 'integer' },
      note: { type: 'string' },
      author: { type: ['object', 'null'], properties: {} },
    },
    required: ['stars', 'author'],
  },
});
is<number>()(report.resultOf(json).parsed.stars);
is<string | undefined>()(report.resultOf(json).parsed.note);
is<unknown>()(report.resultOf(json).parsed.author);

// Loops.
const loop = new Task({ description: 'Sort', loopOver: 'list', outputSchema: Kind });
is<(Kind | undefined)[]>()(report.resultOf(loop).parsed);
for (const item of report.resultOf(loop).items) {
  if (item.status === 'completed') is<Kind>()(item.parsed);
  // @ts-expect-error: the item may have failed.
  void item.parsed.kind;
}
const unkept = new Task({ description: 'x', inputFile: 'a.csv', outputFile: 'b.csv', keepResults: false });
is<undefined>()(report.resultOf(unkept).parsed);
is<number>()(report.resultOf(unkept).counts.failed);
const maybe = new Task({ description: 'x', outputSchema: Kind, loopOver: coin ? 'list' : undefined });
is<Kind | (Kind | undefined)[]>()(report.resultOf(maybe).parsed);

// Teams.
const routed = new Team({
  tasks: [
    { name: 'sort', description: 'Sort', outputSchema: Kind, routing: { refund: 'order', spam: 'exit' } },
    order,
    { name: 'reply', handler: ({ resultOf }) => resultOf(order).parsed.sum.toFixed() },
  ],
});
type Routed = { sort: Kind; order?: Order; reply?: string };
is<Routed>()(report.resultOf({ team: routed }).parsed);
const rows = new Task({ name: 'rows', inputFile: 'in.csv', team: routed });
is<(Partial<Routed> | undefined)[]>()(report.resultOf(rows).parsed);
for (const row of report.resultOf(rows).items) if (row.status === 'completed') is<Routed>()(row.parsed);

const straight = new Team({ tasks: [sort, rows, { name: 'count', handler: () => 3 }] });
const outer = new Task({ team: new Team({ tasks: [{ name: 'all', team: straight }] }) });
is<{ all: { sort: Kind; rows: (Routed | undefined)[]; count: string } }>()(report.resultOf(outer).parsed);
is<TaskOutput[]>()(report.resultOf(outer).steps);
// @ts-expect-error: not a step.
void report.resultOf(outer).parsed.other;

const stopping = new Team({ tasks: [{ name: 'gate', handler: () => ({ stopWorkflow: coin }) }, sort] });
is<{ gate: string; sort?: Kind }>()(report.resultOf({ team: stopping }).parsed);
const lenient = new Team({ tasks: [{ name: 'try', description: 'x', onError: 'continue' }] });
is<{ try?: string }>()(report.resultOf({ team: lenient }).parsed);
const late = new Team({ tasks: [sort, { name: 'first', description: 'x', isStart: true }] });
is<{ sort?: Kind; first?: string }>()(report.resultOf({ team: late }).parsed);
const either = new Team({ tasks: [coin ? sort : order] });
is<{ sort?: Kind; order?: Order }>()(report.resultOf({ team: either }).parsed);
const listed = [sort, order];
is<{ sort?: Kind; order?: Order }>()(report.resultOf({ team: new Team({ tasks: listed }) }).parsed);
const unnamed = report.resultOf({ team: new Team({ tasks: [sort, 'Write'] }) }).parsed;
is<Kind>()(unnamed.sort);
is<unknown>()(unnamed.task_2);
is<Record<string, unknown>>()(report.resultOf({ team: routed as Team }).parsed);

// An item.
type Ticket = { text: string };
const measure: Handler<Ticket> = ({ item }) => item.text.length;
new Task({ loopOver: 'list', handler: measure });
new Team({ tasks: [{ name: 'step', handler: ({ item }: HandlerContext<Ticket>) => item.text }] });
// @ts-expect-error: not a field of the item.
new Task({ loopOver: 'list', handler: ({ item }: HandlerContext<Ticket>) => item.id });
// @ts-expect-error: an item is unknown until it is given a type.
new Task({ loopOver: 'list', handler: ({ item }) => item.text });
// @ts-expect-error: a handler is not given text.
new Task({ handler: (text: string) => text });

// `generate()`.
const agent = new Agent();
is<Order>()(await agent.generate('Extract', Order));
is<string[]>()(await agent.generate('List', { type: 'array', items: { type: 'string' } }));
// @ts-expect-error: it needs a schema.
await agent.generate('Extract');

// Misspelt options are still refused.
// @ts-expect-error
new Task({ name: 'a', descripton: 'x' });
// @ts-expect-error
new Team({ tasks: [{ name: 'a', agentConfig: { llm: 'm', instruction: 'x' } }] });

// Programs that were written before tasks had types.
const tasks = [new Task({ name: 'a', description: 'x', outputPydantic: Kind })];
tasks.push(new Task({ name: 'b', description: 'y', loopOver: 'list' }), new Task('z'), order);
let previous = new Task({ description: 'x' });
for (const n of [1, 2]) previous = new Task({ name: `t${n}`, description: 'x', dependsOn: [previous] });
let team = new Team({ tasks: [sort] });
team = new Team({ tasks, process: 'parallel' });
team = new Team([agent]);
export const byName = new Map([
  ['sort', sort],
  ['order', order],
]);
export const renamed = <O extends TaskOptions>(options: O): Task => new Task({ ...options, name: 'x' });
class Review extends Task {
  constructor(topic: string) {
    super({ description: topic, handler: ({ input }) => input });
  }
}
class Crew extends Team {}
interface Context extends HandlerContext {
  user?: string;
}
const handler: Handler = (context: Context) => context.user;
export const all: Task[] = [sort, loop, rows, new Review('x'), new Task({ handler })];
export const teams: Team[] = [team, routed, new Crew({ tasks: all })];
const itself = new Task({ description: 'x', callback: () => void console.log(itself.name) });
