// Everything that the package writes to the terminal.

// oxlint-disable-next-line no-control-regex
const CONTROL_CODES = /[\0-\x08\x0b-\x1f\x7f-\x9f]/g;
const MOST_NOTICES_REMEMBERED = 1000;

/** A model's text must not be able to move the cursor or retitle the window. */
function plain(text: string): string {
  return text.replace(CONTROL_CODES, '');
}

export function warn(text: string): void {
  console.warn(`[praisonai] ${plain(text)}`);
}

const noticed = new Set<string>();

/** Warns once per process for each `topic`. */
export function notice(topic: string, text: string): void {
  if (noticed.has(topic)) return;
  if (noticed.size >= MOST_NOTICES_REMEMBERED) noticed.clear();
  noticed.add(topic);
  warn(text);
}

export interface PrintOptions {
  /** Print answers to stdout. Default: true, unless `PRAISON_VERBOSE` is `false`. */
  verbose?: boolean;
  /** Put a heading above each printed answer. Default: false, unless `PRAISON_PRETTY` is `true`. */
  pretty?: boolean;
}

export function printOptions({ verbose, pretty }: PrintOptions): Required<PrintOptions> {
  verbose ??= process.env.PRAISON_VERBOSE !== 'false';
  return { verbose, pretty: verbose && (pretty ?? process.env.PRAISON_PRETTY === 'true') };
}

/** The answer that is being printed as it is written, and the finished ones that wait behind it. */
let live: AnswerPrinter | undefined;
let waiting = '';

/** Prints one answer, live if no other is being printed, so that two never interleave. */
export class AnswerPrinter {
  readonly #heading: string;
  #text = '';

  constructor(heading: string | false) {
    const bold = process.stdout.isTTY && !process.env.NO_COLOR;
    const line = heading && `── ${plain(heading)} ──`;
    this.#heading = line ? `${bold ? `\x1b[1m${line}\x1b[0m` : line}\n` : '';
  }

  write(text: string): void {
    if (live === this) process.stdout.write(plain(text));
    else if (live) this.#text += text;
    else {
      // oxlint-disable-next-line no-this-alias
      live = this;
      process.stdout.write(this.#heading + plain(this.#text + text));
    }
  }

  /** Ends an attempt that failed. */
  discard(): void {
    this.#text = '';
    this.#release(' [discarded]\n');
  }

  end(answer: string): void {
    if (live === this) return this.#release('\n');
    const whole = `${this.#heading}${plain(answer)}\n`;
    if (live) waiting += whole;
    else process.stdout.write(whole);
  }

  #release(ending: string): void {
    if (live !== this) return;
    process.stdout.write(ending + waiting);
    live = undefined;
    waiting = '';
  }
}
