// Everything about the selected row.
import type { Row } from '../data';
import { byId, element, figure, fill, pill, type Child } from './dom';
import { count, dollars, duration, label } from './format';

const MOST_MARKS = 200;
const MOST_STEPS = 200;

export function showDetail(row: Row | undefined, search: RegExp | undefined): void {
  const pane = byId('detail');
  pane.scrollTop = 0;
  fill(pane, row ? partsOf(row, search) : [element('p', 'muted', 'Nothing to show.')]);
}

function partsOf(row: Row, search: RegExp | undefined): Child[] {
  const { usage, error } = row;
  const part = (title: string, text: string, className: string): HTMLElement =>
    element('section', '', element('h3', '', title), element('pre', className, ...marked(text, search)));
  // A loop's items stand for it, unless it failed as a whole.
  const steps = row.steps?.filter((step) => !step.isLoop || step.error) ?? [];
  const hasAnswer =
    (row.answer !== '' || (!row.isLoop && row.status === 'completed')) && row.answer !== steps.at(-1)?.answer;
  return [
    element(
      'div',
      'heading',
      element('h2', '', label(row)),
      pill(row.status),
      row.cached && pill('cached'),
      row.resumed && pill('resumed'),
    ),
    element(
      'dl',
      'figures',
      row.agent !== undefined && figure('Agent', row.agent),
      figure('Began at', duration(row.startMs)),
      figure('Took', duration(row.durationMs)),
      row.attempts > 0 && figure('Attempts', count(row.attempts)),
      !!usage.usd && figure('Cost', dollars(usage.usd)),
      usage.requests > 0 &&
        figure('Tokens', `${count(usage.inputTokens)} in · ${count(usage.outputTokens)} out`),
    ),
    error && part(error.code, error.message, `error ${row.status}`),
    row.prompt !== undefined && part('Prompt', row.prompt, 'prompt'),
    ...row.faults.map((fault, at) => part(`Attempt ${at + 1} failed`, fault, 'fault degraded')),
    ...steps.slice(0, MOST_STEPS).map((step) => element('article', 'inner', ...partsOf(step, search))),
    steps.length > MOST_STEPS && element('p', 'muted', `${count(steps.length - MOST_STEPS)} more steps`),
    hasAnswer && part('Answer', row.answer, 'answer'),
  ];
}

/** `search` captures its match, so every other piece is one. */
function marked(text: string, search: RegExp | undefined): Child[] {
  const pieces = search ? text.split(search, 2 * MOST_MARKS) : [];
  const rest = text.slice(pieces.join('').length);
  return [...pieces.map((piece, at) => (at % 2 === 1 ? element('mark', '', piece) : piece)), rest];
}
