// Everything about the selected row.
import type { Row } from '../data';
import type { Fields } from '../fields';
import { byId, element, figure, fill, ownText, pill, type Child } from './dom';
import { count, dollars, duration, nameOf } from './format';
import { marked, type Search } from './search';
import type { Line } from './table';

const MOST_STEPS = 200;

export function showRow(row: Row | undefined, search: Search | undefined): void {
  show(row ? partsOf(row, search) : [element('p', 'muted', 'Nothing to show.')]);
}

export function showLine({ index, rows }: Line, search: Search | undefined): void {
  const fields = Object.entries((rows.find(({ input }) => input)?.input ?? {}) as Fields);
  show([
    element('h2', '', `Row ${index}`),
    fields.length > 0 &&
      element(
        'dl',
        'fields',
        ...fields.flatMap(([name, text]) => [
          ownText('dt', '', name),
          ownText('dd', '', ...marked(text, search)),
        ]),
      ),
    ...rows.map((row) => element('article', 'inner', ...partsOf({ ...row, index: undefined }, search))),
  ]);
}

function show(parts: Child[]): void {
  const pane = byId('detail');
  fill(pane, parts);
  const match = pane.querySelector('mark')?.offsetTop ?? 0;
  pane.scrollTop = match > pane.clientHeight * 0.8 ? match - pane.clientHeight / 3 : 0;
}

function partsOf(row: Row, search: Search | undefined): Child[] {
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
      nameOf('h2', row),
      pill(row.status),
      row.cached && pill('cached'),
      row.resumed && pill('resumed'),
      row.answeredBy === 'cascade' && pill('cascade'),
    ),
    element(
      'dl',
      'figures',
      row.agent !== undefined && figure('Agent', row.agent),
      figure('Began at', duration(row.startMs)),
      figure('Took', duration(row.durationMs)),
      row.attempts > 0 && figure('Attempts', count(row.attempts)),
      !!usage.searches && figure('Searches', count(usage.searches)),
      !!usage.usd && figure('Cost', dollars(usage.usd)),
      usage.requests > 0 &&
        figure('Tokens', `${count(usage.inputTokens)} in · ${count(usage.outputTokens)} out`),
    ),
    error && part([error.code, error.status].join(' ').trim(), error.message, `error ${row.status}`),
    row.prompt !== undefined && part('Prompt', row.prompt, 'prompt'),
    ...(row.plan ?? []).map(({ description, result }, at) =>
      part(`Plan, step ${at + 1}`, `${description}\n\n${result ?? '(not done)'}`, 'prompt'),
    ),
    ...(row.critiques ?? []).flatMap(({ answer, critique, satisfied }, at) => [
      answer !== row.answer && part(`Draft ${at + 1}`, answer, 'prompt'),
      part(`Critique ${at + 1}${satisfied ? ', satisfied' : ''}`, critique, 'fault'),
    ]),
    ...row.faults.map((fault, at) => part(`Attempt ${at + 1} failed`, fault, 'fault degraded')),
    ...steps.slice(0, MOST_STEPS).map((step) => element('article', 'inner', ...partsOf(step, search))),
    steps.length > MOST_STEPS && element('p', 'muted', `${count(steps.length - MOST_STEPS)} more steps`),
    hasAnswer && part('Answer', row.answer, 'answer'),
    !!row.sources?.length &&
      element(
        'section',
        '',
        element('h3', '', 'Sources'),
        element('ol', 'sources', ...row.sources.map(link)),
      ),
  ];
}

/** A page chooses its own title, so its host is shown too. */
function link({ url, title }: NonNullable<Row['sources']>[number]): HTMLElement {
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) return ownText('li', '', title);
  const anchor = Object.assign(ownText('a', '', title), { href: url, target: '_blank', rel: 'noreferrer' });
  return element('li', '', anchor, ' ', element('span', 'muted', new URL(url).host));
}
