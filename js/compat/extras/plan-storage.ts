import { check, checkArgument, checkOptions, name } from '../../shared/options';
import { Store } from '../../stores/store';
import { Plan, PlanStep } from './plan';

/** Keeps plans as they were when they were saved: in a SQLite file at `path`, or else until the process ends. */
export class PlanStorage {
  readonly #store: Store;
  /** The JSON of those that are on their way to the store, by id. */
  readonly #saving = new Map<string, { content: string }>();

  constructor(options: { path?: string } = {}) {
    checkOptions('PlanStorage', undefined, options, { path: name });
    this.#store = new Store('PlanStorage', { path: options.path }, 'plans');
  }

  /** `getPlan()` finds it at once. Resolves when it is written. */
  async savePlan(plan: Plan): Promise<void> {
    checkArgument(
      'PlanStorage',
      'what is saved',
      plan,
      check('a Plan', (one) => one instanceof Plan),
    );
    const saved = { id: plan.id, content: JSON.stringify(plan) };
    this.#saving.set(plan.id, saved);
    try {
      await this.#store.add([saved], (whole) => whole);
    } finally {
      if (this.#saving.get(plan.id) === saved) this.#saving.delete(plan.id);
    }
  }

  getPlan(id: string): Plan | undefined {
    const saved = this.#saving.get(id) ?? this.#store.get(id);
    if (!saved) return undefined;
    const { steps, ...fields }: Plan = JSON.parse(saved.content);
    const plan = Object.assign(new Plan({ name: fields.name }), fields);
    for (const step of steps)
      plan.addStep(Object.assign(new PlanStep({ description: step.description }), step));
    return plan;
  }

  /** Releases the file. The process can exit without this. */
  close(): void {
    this.#store.close();
  }
}
