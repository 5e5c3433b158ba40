/**
 * Values by number, for what comes and goes all through a long run. A `Map` links each table that it
 * outgrows to the next, so one table in the old generation would drag every later value there too.
 */
export class InFlight<T> {
  readonly #values: Record<number, T> = Object.create(null);

  get(key: number): T | undefined {
    return this.#values[key];
  }

  set(key: number, value: T): void {
    this.#values[key] = value;
  }

  delete(key: number): void {
    delete this.#values[key];
  }

  values(): T[] {
    return Object.values(this.#values);
  }
}
