// A list of any length, of which only the lines in view exist.
import { element, fill } from './dom';

/** As in the style sheet. */
const LINE_HEIGHT = 32;
/** Browsers limit an element's height. Past this, a pixel of scrolling moves the lines by more. */
const TALLEST = 8_000_000;

export interface Lines<Line> {
  draw(line: Line, at: number): HTMLElement;
  /** By a click or Enter, which opens it, or by an arrow key. */
  onSelect(line: Line, opens: boolean): void;
}

export class List<Line> {
  readonly #box: HTMLElement;
  readonly #window = element('div', 'window');
  readonly #spacer = element('div', 'spacer', this.#window);
  readonly #source: Lines<Line>;
  #lines: Line[] = [];
  #selected = -1;
  /** The range of lines that exist. */
  #drawn = '';

  constructor(box: HTMLElement, source: Lines<Line>) {
    this.#box = box;
    this.#source = source;
    box.append(this.#spacer);
    box.addEventListener('scroll', () => this.#draw());
    box.addEventListener('keydown', (event) => this.#onKey(event));
    new ResizeObserver(() => this.#draw()).observe(box);
  }

  show(lines: Line[], selected: Line | undefined): void {
    if (lines !== this.#lines) this.#box.scrollTop = 0;
    this.#lines = lines;
    this.#spacer.style.height = `${Math.min(lines.length * LINE_HEIGHT, TALLEST)}px`;
    this.#selected = selected === undefined ? -1 : lines.indexOf(selected);
    if (this.#selected >= 0) {
      const top = this.#selected * LINE_HEIGHT;
      const [least, most] = [(top + LINE_HEIGHT - this.#height) / this.#scale, top / this.#scale];
      this.#box.scrollTop = Math.min(Math.max(this.#box.scrollTop, least), most);
    }
    this.#drawn = '';
    this.#draw();
  }

  /** Of the part in view, less a table's head. */
  get #height(): number {
    return this.#box.clientHeight - this.#spacer.offsetTop;
  }

  get #scale(): number {
    const whole = this.#lines.length * LINE_HEIGHT;
    return whole > TALLEST ? (whole - this.#height) / (TALLEST - this.#height) : 1;
  }

  #onKey(event: KeyboardEvent): void {
    const page = Math.floor(this.#height / LINE_HEIGHT);
    const steps = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: page,
      PageUp: -page,
      End: Infinity,
      Home: -Infinity,
    };
    const step = event.key === 'Enter' ? 0 : steps[event.key as keyof typeof steps];
    if (step === undefined || event.target !== this.#box || this.#lines.length === 0) return;
    event.preventDefault();
    const at = Math.max(0, Math.min(this.#selected + step, this.#lines.length - 1));
    this.#source.onSelect(this.#lines[at]!, step === 0);
  }

  #draw(): void {
    const { scrollTop } = this.#box;
    const offset = scrollTop * this.#scale;
    const first = Math.floor(offset / LINE_HEIGHT);
    const end = first + Math.ceil(this.#height / LINE_HEIGHT) + 1;
    this.#window.style.translate = `0 ${scrollTop - (offset % LINE_HEIGHT)}px`;
    if (this.#drawn === `${first} ${end}`) return;
    this.#drawn = `${first} ${end}`;
    fill(
      this.#window,
      this.#lines.slice(first, end).map((line, at) => this.#element(line, first + at)),
    );
    this.#box.setAttribute('aria-activedescendant', `${this.#box.id}-${this.#selected}`);
  }

  #element(line: Line, at: number): HTMLElement {
    const made = this.#source.draw(line, at);
    made.addEventListener('click', () => this.#source.onSelect(line, true));
    return Object.assign(made, { id: `${this.#box.id}-${at}`, ariaSelected: String(at === this.#selected) });
  }
}
