// An evaluation as one page, with no script and nothing to fetch.
import { toText } from '../shared/json';
import { headline, notes, percent, table } from './summary';
import type { EvaluationData, Miss, VariantResult } from './types';

const MOST_MISSES = 200;
const MOST_CONFUSIONS = 20;
const LONGEST_TEXT = 2000;

const STYLE = `
:root { color-scheme: light dark; font: 16px/1.45 system-ui, sans-serif; }
body { max-width: 60rem; margin: 0 auto; padding: 1rem; overflow-wrap: anywhere; }
h1 { font-size: 1.3rem; } h2 { font-size: 1.1rem; margin: 0 0 .5rem; }
section { border: 1px solid #8886; border-radius: .5rem; padding: 1rem; margin: 1rem 0; }
dl { display: grid; grid-template-columns: fit-content(40%) minmax(0, 1fr); gap: .15rem 1rem; margin: .5rem 0; }
dt, th { opacity: .7; font-weight: normal; } dd { margin: 0; white-space: pre-wrap; }
summary { cursor: pointer; padding: .6rem 0; font-weight: 600; }
details dl, td { border-top: 1px solid #8884; padding-top: .4rem; }
table { border-collapse: collapse; width: 100%; } td, th { text-align: start; padding: .3rem .6rem .3rem 0; }
.bar { position: relative; height: .75rem; background: #8883; }
.bar span { position: absolute; height: 100%; background: #4a86e877; } .bar span + span { width: 2px; background: CanvasText; }`;

function escaped(text: string): string {
  const cut = text.length > LONGEST_TEXT ? `${text.slice(0, LONGEST_TEXT)}…` : text;
  return cut.toWellFormed().replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

const tag = (name: string, text: string): string => `<${name} dir="auto">${escaped(text)}</${name}>`;

function facts(pairs: (string | undefined)[][]): string {
  return `<dl>${pairs.map(([term, text]) => (text ? tag('dt', term!) + tag('dd', text) : '')).join('')}</dl>`;
}

function folded(title: string, total: number, most: number, body: string): string {
  const shown = total > most ? `${most} of ${total}` : total;
  return total > 0 ? `<details>${tag('summary', `${title} (${shown})`)}${body}</details>` : '';
}

function confusions({ confusion }: VariantResult): string {
  const wrong = Object.entries(confusion)
    .flatMap(([field, byLabel]) =>
      Object.entries(byLabel).flatMap(([label, answers]) =>
        Object.entries(answers).map(([answer, rows]) => ({ field, label, answer, rows })),
      ),
    )
    .filter(({ label, answer }) => label !== answer)
    .toSorted((one, other) => other.rows - one.rows);
  const line = (cell: string, texts: unknown[]): string =>
    `<tr>${texts.map((text) => tag(cell, String(text))).join('')}</tr>`;
  const lines = wrong.slice(0, MOST_CONFUSIONS).map((one) => line('td', Object.values(one)));
  const body = `<table>${line('th', ['field', 'expected', 'answer', 'rows'])}${lines.join('')}</table>`;
  return folded('Confusions', wrong.length, MOST_CONFUSIONS, body);
}

function itemText(item: unknown): string {
  try {
    return toText(item);
  } catch {
    return '(It has no JSON form.)';
  }
}

function miss({ index, item, answer, expected = {}, reason, error }: Miss): string {
  const wanted = Object.entries(expected).map(([field, value]) => `${field}: ${value}`);
  return facts([
    [`item ${index}`, itemText(item)],
    ['expected', wanted.join('\n')],
    ['answer', answer],
    ['judge', reason],
    ['error', error && `${error.code}: ${error.message}`],
  ]);
}

export function evaluationPage(data: EvaluationData): string {
  const [headings, ...lines] = table(data);
  const sections = Object.values(data.variants).map((result, at) => {
    const [{ accuracy, interval, misses }, line] = [result, lines[at]!];
    const range = `left: ${percent(interval[0])}; width: ${percent(interval[1] - interval[0])}`;
    return `<section>${tag('h2', line[0]!)}
<div class="bar" aria-hidden="true"><span style="${range}"></span><span style="left: ${percent(accuracy)}"></span></div>
${facts(line.map((text, column) => [headings![column], text]).slice(1))}
${confusions(result)}
${folded('Misses', misses.length, MOST_MISSES, misses.slice(0, MOST_MISSES).map(miss).join('\n'))}</section>`;
  });
  return `<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${escaped(`Evaluation of ${data.task}`)}</title><style>${STYLE}</style></head>
<body>${tag('h1', headline(data))}${notes(data)
    .map((note) => tag('p', note))
    .join('')}
${sections.join('\n')}</body></html>
`;
}
