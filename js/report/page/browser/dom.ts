export type Child = Node | string | false | undefined;

/** Strings become text nodes, so nothing from a run is ever read as markup. */
export function element(tag: string, className: string, ...children: Child[]): HTMLElement {
  const made = document.createElement(tag);
  if (className) made.className = className;
  fill(made, children);
  return made;
}

/** For text from a run, which may be written from right to left. */
export function ownText(tag: string, className: string, ...children: Child[]): HTMLElement {
  return Object.assign(element(tag, className, ...children), { dir: 'auto' });
}

export function fill(parent: HTMLElement, children: Child[]): void {
  parent.replaceChildren(...children.filter((child) => child !== false && child !== undefined));
}

export function button(className: string, onClick: () => void, ...children: Child[]): HTMLElement {
  const made = element('button', className, ...children);
  made.addEventListener('click', onClick);
  return made;
}

export function byId<T extends HTMLElement = HTMLElement>(id: string): T {
  return document.getElementById(id) as T;
}

const SIGNS: Record<string, string> = { completed: '✓', failed: '✕', degraded: '!', unfinished: '…' };

/** A status as a shape as well as a colour. */
export function sign(status: string): HTMLElement {
  const made = element('span', `sign ${status}`, SIGNS[status] ?? '–');
  return Object.assign(made, { role: 'img', ariaLabel: status, title: status });
}

export function pill(status: string): HTMLElement {
  return element('span', `pill ${status}`, status.replace('_', ' '));
}

export function figure(label: string, value: string, note?: string): HTMLElement {
  return element(
    'div',
    '',
    element('dt', '', label),
    element('dd', '', value, note && element('small', '', ` ${note}`)),
  );
}
