// What is being looked at. It lives in the URL, and the whole page is drawn from it.

/** `null` removes a key. */
type Changes = Record<string, string | string[] | null>;

export class State {
  #params = new URLSearchParams(location.hash.slice(1));
  readonly #draw: () => void;
  /** The keys of the last change, if more like it are to share its entry in the history. */
  #ongoing: string | undefined;

  constructor(draw: () => void) {
    this.#draw = draw;
    addEventListener('popstate', () => {
      [this.#params, this.#ongoing] = [new URLSearchParams(location.hash.slice(1)), undefined];
      draw();
    });
  }

  get(key: string): string | undefined {
    return this.#params.get(key) ?? undefined;
  }

  /** The values of each key that begins with `prefix`, by the rest of the key. */
  under(prefix: string): Map<string, string[]> {
    const keys = [...this.#params.keys()].filter((key) => key.startsWith(prefix));
    return new Map(keys.map((key) => [key.slice(prefix.length), this.#params.getAll(key)]));
  }

  /** Changes when anything but the selection does. */
  get query(): string {
    return JSON.stringify([...this.#params].filter(([key]) => key !== 'row'));
  }

  /** Typing and arrow keys are `isOngoing`, so that Back undoes them at once. */
  change(changes: Changes, isOngoing = false): void {
    for (const [key, values] of Object.entries(changes)) {
      this.#params.delete(key);
      for (const value of [values ?? []].flat()) this.#params.append(key, value);
    }
    const ongoing = isOngoing ? Object.keys(changes).join() : undefined;
    const hash = `#${this.#params}`;
    try {
      if (hash === (location.hash || '#') || (ongoing && ongoing === this.#ongoing))
        history.replaceState(null, '', hash);
      else history.pushState(null, '', hash);
    } catch {
      // A sandboxed frame has no history, and Safari limits how often it changes.
    }
    this.#ongoing = ongoing;
    this.#draw();
  }

  /** Drops all else. */
  go(changes: Changes): void {
    this.#params = new URLSearchParams();
    this.change(changes);
  }
}
