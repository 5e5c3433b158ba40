// What `verbose` shows of a run on stderr. Answers go to stdout, and are not its business.
import { clearTimeout, setTimeout } from 'node:timers';
import type { TaskStatus } from '../../generated/wire';
import type { TaskOutput } from '../report';
import { inTurn, oneLine, styled, type Style } from '../../shared/terminal';
import type { Observer, TeamEvent } from './events';
import { count, duration, roughDuration, shorten, widthOf } from './format';
import { LoopMeter } from './loop-meter';
import { addPanel, printAbove, removePanel, type Panel } from './screen';

const FIRST_LINE_MS = 10_000;
const LONGEST_SILENCE_MS = 60_000;
const NARROWEST_BAR = 8;
const WIDEST_BAR = 24;
const MARKS: Partial<Record<TaskStatus, [string, Style]>> = {
  completed: ['✓', 'green'],
  degraded: ['!', 'yellow'],
  failed: ['✗', 'red'],
};

type BatchEvent = TeamEvent & { type: 'batch' };

interface Visit {
  name: string;
  since: number;
  attempt: number;
  loop?: LoopMeter;
  /** A line has been logged about it, so its end is logged too. */
  logged?: boolean;
  /** The latest news of each batch that it waits for. */
  batches?: Map<string | null, BatchEvent>;
}

abstract class Progress implements Observer {
  readonly wants = 'tasks';
  protected readonly running: Map<number, Visit> = new Map();

  protected abstract onEnd(output: TaskOutput, visit: Visit | undefined): void;

  onEvent(event: TeamEvent): void {
    if (event.type === 'report' || event.within) return;
    const visit = this.running.get(event.visit);
    if (event.index !== undefined) {
      if (event.type === 'taskEnd') visit?.loop?.add(event.output);
    } else if (event.type === 'taskStart') {
      this.running.set(event.visit, { name: event.task, since: performance.now(), attempt: 1 });
    } else if (event.type === 'taskEnd') {
      this.running.delete(event.visit);
      this.onEnd(event.output, visit);
    } else if (visit && event.type === 'loopStart') visit.loop = new LoopMeter(event.total);
    else if (visit && event.type === 'retry') visit.attempt = event.attempt + 1;
    else if (visit && event.type === 'batch') this.onBatch(visit, event);
  }

  protected onBatch(visit: Visit, event: BatchEvent): void {
    const batches = (visit.batches ??= new Map());
    if (event.state === 'sent' || event.state === 'running') batches.set(event.id, event);
    else batches.delete(event.id);
  }
}

/** On a terminal: what is running, redrawn in place, and a line for each task that ends. */
export class LiveProgress extends Progress {
  readonly #loopsOnly: boolean;
  readonly #panel: Panel = (columns) =>
    [...this.running.values()]
      .filter(({ loop }) => loop || !this.#loopsOnly)
      .map((visit) => runningLine(visit, columns));

  constructor(loopsOnly: boolean) {
    super();
    this.#loopsOnly = loopsOnly;
  }

  open(): void {
    addPanel(this.#panel);
  }

  close(): void {
    removePanel(this.#panel);
  }

  protected onEnd(output: TaskOutput, visit: Visit | undefined): void {
    if (this.#loopsOnly && !visit?.loop) return;
    const [mark, style] = MARKS[output.status] ?? ['-', 'dim'];
    const figures = endFigures(output, visit).join(' · ');
    printAbove(`${paint(style, mark)} ${oneLine(output.name)}  ${paint('dim', figures)}`);
  }
}

/** In a log: a line now and then about each loop that takes long. */
export class LoggedProgress extends Progress {
  #timer: NodeJS.Timeout | undefined;

  open(): void {
    this.#logAfter(FIRST_LINE_MS);
  }

  close(): void {
    clearTimeout(this.#timer);
  }

  protected onEnd(output: TaskOutput, visit: Visit | undefined): void {
    if (visit?.logged) log(visit, endFigures(output, visit));
  }

  protected override onBatch(visit: Visit, event: BatchEvent): void {
    super.onBatch(visit, event);
    const { id, state, requests, finished } = event;
    if (state === 'sent') log(visit, [`sent ${count(requests)} requests in the batch ${id}`]);
    if (state === 'queueFull')
      log(visit, [`the provider's queue has no room for ${count(requests)} requests`]);
    if (state === 'ended' && id)
      log(visit, [`the batch ${id} has ended with ${count(finished ?? 0)} answers`]);
  }

  #logAfter(ms: number): void {
    this.#timer = setTimeout(() => {
      for (const visit of this.running.values())
        if (visit.loop) log(visit, [...batchFigures(visit), ...visit.loop.figures(true)]);
      this.#logAfter(Math.min(ms * 2, LONGEST_SILENCE_MS));
    }, ms).unref();
  }
}

function log(visit: Visit, figures: string[]): void {
  visit.logged = true;
  inTurn(() => console.error('%s', `[praisonai] ${oneLine(visit.name)}: ${figures.join(', ')}`));
}

function batchFigures({ batches }: Visit): string[] {
  if (!batches?.size) return [];
  let [all, done] = [0, 0];
  for (const { requests, finished } of batches.values())
    [all, done] = [all + requests, done + (finished ?? 0)];
  const where = batches.size === 1 ? 'a batch' : `${batches.size} batches`;
  return [`${count(all)} in ${where}${done > 0 ? ` (${count(done)} done)` : ''}`];
}

function paint(style: Style, text: string): string {
  return styled(process.stderr, style, text);
}

function endFigures(output: TaskOutput, visit: Visit | undefined): string[] {
  const { status, error, attempts, usage, cached, resumed } = output;
  const figures = visit?.loop?.figures(false) ?? [];
  if (status !== 'completed') figures.unshift(error ? `${status} (${error.code})` : status);
  if (usage.totalTokens > 0 && !visit?.loop) figures.push(`${count(usage.totalTokens)} tokens`);
  if (attempts > 1) figures.push(`${attempts} attempts`);
  if (resumed || cached) figures.push(resumed ? 'resumed' : 'cached');
  else if (visit) figures.push(duration(performance.now() - visit.since));
  return figures;
}

/** As the terminal narrows, the bar goes first, and then the figures that matter least. */
function runningLine(visit: Visit, columns: number): string {
  const { name, since, attempt, loop } = visit;
  const figures = loop?.figures(true) ?? [roughDuration(performance.now() - since)];
  figures.splice(1, 0, ...batchFigures(visit));
  if (attempt > 1) figures.push(`attempt ${attempt}`);
  const label = shorten(oneLine(name), Math.floor(columns / (loop ? 4 : 2)));
  const room = (): number => columns - widthOf(`› ${label}  ${figures.join(' · ')}`);
  while (room() < 0 && figures.length > 1) figures.pop();
  const width = Math.min(WIDEST_BAR, room() - 1);
  const bar = loop?.fraction !== undefined && width >= NARROWEST_BAR ? `${barOf(loop.fraction, width)} ` : '';
  return `${paint('cyan', '›')} ${label}  ${bar}${figures.join(' · ')}`;
}

function barOf(fraction: number, width: number): string {
  const filled = Math.floor(fraction * width);
  return paint('cyan', '█'.repeat(filled)) + paint('dim', '░'.repeat(width - filled));
}
