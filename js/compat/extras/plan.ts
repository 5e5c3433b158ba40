// Plans and to-do lists, as data whose state the user's code or a `PlanningAgent` moves on.
import { check, checkArgument, checkOptions, name, oneOf, text } from '../../shared/options';

export interface PlanProgress {
  completed: number;
  total: number;
  /** A whole number, which is 100 only when all are completed. */
  percentage: number;
}

abstract class Tracked {
  readonly id: string = crypto.randomUUID();
  status: 'pending' | 'in_progress' | 'completed' | 'failed' = 'pending';

  start(): void {
    this.status = 'in_progress';
  }

  complete(): void {
    this.status = 'completed';
  }

  fail(): void {
    this.status = 'failed';
  }
}

function progressOf(all: readonly Tracked[]): PlanProgress {
  const completed = all.filter(({ status }) => status === 'completed').length;
  return { completed, total: all.length, percentage: Math.floor((100 * completed) / (all.length || 1)) };
}

export class PlanStep extends Tracked {
  description: string;
  /** What an agent made of it. */
  result: string | undefined;

  constructor(options: { description: string }) {
    super();
    checkOptions('PlanStep', undefined, options, { description: name });
    checkArgument('PlanStep', 'description', options.description, name);
    this.description = options.description;
  }
}

/** The plan that each step was added to. A field would keep plans from being written as JSON. */
export const planOfStep: WeakMap<PlanStep, Plan> = new WeakMap();

export class Plan extends Tracked {
  name: string;
  description: string | undefined;
  readonly steps: PlanStep[] = [];

  constructor(options: { name: string; description?: string }) {
    super();
    checkOptions('Plan', options?.name, options, { name, description: text });
    checkArgument('Plan', 'name', options.name, name);
    this.name = options.name;
    this.description = options.description;
  }

  addStep(step: PlanStep): this {
    checkArgument(
      `Plan "${this.name}"`,
      'a step',
      step,
      check('a PlanStep', (one) => one instanceof PlanStep),
    );
    this.steps.push(step);
    planOfStep.set(step, this);
    return this;
  }

  getProgress(): PlanProgress {
    return progressOf(this.steps);
  }
}

export class TodoItem extends Tracked {
  content: string;
  priority: 'low' | 'medium' | 'high';

  constructor(options: { content: string; priority?: TodoItem['priority'] }) {
    super();
    checkOptions('TodoItem', undefined, options, { content: name, priority: oneOf('low', 'medium', 'high') });
    checkArgument('TodoItem', 'content', options.content, name);
    this.content = options.content;
    this.priority = options.priority ?? 'medium';
  }
}

export class TodoList {
  name: string;
  readonly items: TodoItem[] = [];

  constructor(title = 'To do') {
    checkArgument('TodoList', 'its name', title, name);
    this.name = title;
  }

  add(item: TodoItem): this {
    checkArgument(
      `TodoList "${this.name}"`,
      'an item',
      item,
      check('a TodoItem', (one) => one instanceof TodoItem),
    );
    this.items.push(item);
    return this;
  }

  /** Those that have not been started. */
  getPending(): TodoItem[] {
    return this.items.filter(({ status }) => status === 'pending');
  }

  getProgress(): PlanProgress {
    return progressOf(this.items);
  }
}
