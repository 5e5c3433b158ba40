// What each task cost, and what was saved.
import type { Row, Summary } from '../data';
import { byId, element, fill, ownText } from './dom';
import { count, dollars, percent, plural } from './format';
import { sum, type Visit } from './visits';

const MOST_TASKS = 12;

/** Of one task or step, over all its visits. */
interface Account {
  usd: number | null;
  tokens: number;
  /** The answers that a model was asked for, and those that needed no call. */
  asked: number;
  cached: number;
  cascaded: number;
}

interface Saving {
  name: string;
  /** `null` if there is no price. */
  usd: number | null;
  isEstimate?: boolean;
  note: string;
}

function accountsOf(visits: Visit[]): Map<string, Account> {
  const accounts = new Map<string, Account>();
  const add = (name: string, row: Row): void => {
    const steps = row.steps ?? [];
    const account = accounts.get(name) ?? { usd: 0, tokens: 0, asked: 0, cached: 0, cascaded: 0 };
    accounts.set(name, account);
    // A team's usage includes its steps'.
    const usd = (row.usage.usd ?? NaN) - sum(steps.map(({ usage }) => usage.usd ?? NaN));
    const tokens = row.usage.totalTokens - sum(steps.map(({ usage }) => usage.totalTokens));
    if (tokens > 0) {
      account.tokens += tokens;
      account.usd = account.usd === null || Number.isNaN(usd) ? null : account.usd + usd;
      account.asked += row.counts ? row.usage.requests : 1;
    }
    account.cached += Number(row.cached);
    account.cascaded += Number(row.answeredBy === 'cascade');
    for (const step of steps) add(`${name}.${step.name}`, step);
  };
  // The own row of a loop that kept no results has all that its items spent.
  for (const { name, rows, counts } of visits)
    for (const row of counts ? rows.slice(-1) : rows) add(name, row);
  return accounts;
}

/** A call that was never made is put at the mean cost of those of its task that were. */
function callsSaved(name: string, byTask: [Account | undefined, calls: number][], more = ''): Saving {
  const usd = sum(
    byTask.map(([account, calls]) => calls && (calls * (account?.usd ?? NaN)) / (account?.asked ?? 0)),
  );
  const note = `${plural(sum(byTask.map(([, calls]) => calls)), 'call')} not made${more}`;
  return { name, usd: Number.isFinite(usd) ? usd : null, isEstimate: true, note };
}

/** A cascade has no report until its loop ends, and a loop that kept no results has nothing else. */
function cascadeSavings({ cascades = {} }: Summary, accounts: Map<string, Account>): Saving[] {
  const reports = new Map(Object.entries(cascades));
  const seen = [...accounts].flatMap(([name, { cascaded }]) => (cascaded > 0 ? name : []));
  const roundedDown = (share: number): string => `${Math.floor(share * 1000 + 1e-9) / 10}%`;
  return [...new Set([...reports.keys(), ...seen])].map((name) => {
    const [account, report] = [accounts.get(name), reports.get(name)];
    const audit = report?.agreement
      ? ` · agreement ${roundedDown(report.agreement)}, at least ${roundedDown(report.bound!)}`
      : undefined;
    return callsSaved(`Cascade in ${name}`, [[account, account?.cascaded || (report?.saved ?? 0)]], audit);
  });
}

function savingsOf(summary: Summary, accounts: Map<string, Account>): Saving[] {
  const { saved, usage } = summary;
  const caches = [...accounts.values()].filter(({ cached }) => cached > 0);
  const read = `${percent(usage.cachedInputTokens / usage.inputTokens)} of input tokens read from the cache`;
  return [
    (!!saved?.caching || usage.cachedInputTokens > 0) && {
      name: 'Prompt caching',
      usd: saved?.caching ? saved.caching / 1e12 : null,
      note: read,
    },
    !!saved?.tier && { name: 'Batches and flex', usd: saved.tier / 1e12, note: 'against live rates' },
    caches.length > 0 &&
      callsSaved(
        'Cached answers',
        caches.map((one) => [one, one.cached]),
      ),
    ...cascadeSavings(summary, accounts),
  ].filter((saving) => saving !== false);
}

function amount({ usd, isEstimate }: Pick<Saving, 'usd' | 'isEstimate'>): string {
  return usd === null ? 'not known' : `${isEstimate ? '≈ ' : ''}${dollars(usd)}`;
}

/** Returns the total that was saved, if it is known. */
export function showCosts(summary: Summary, visits: Visit[]): string | undefined {
  const accounts = accountsOf(visits);
  const spenders = [...accounts].filter(([, { tokens }]) => tokens > 0);
  // With a price missing, tokens are the only measure that all tasks have.
  const isPriced = spenders.every(([, { usd }]) => usd !== null);
  const sizeOf = ({ usd, tokens }: Account): number => (isPriced ? usd! : tokens);
  spenders.sort(([, a], [, b]) => sizeOf(b) - sizeOf(a));
  const lines = spenders.slice(0, MOST_TASKS).map(([name, account]) => {
    const line = element(
      'div',
      'value',
      ownText('span', 'clip', name),
      element('small', 'number', `${count(account.tokens)} tok`),
      element('span', 'number', amount(account)),
    );
    line.style.setProperty('--share', `${(100 * sizeOf(account)) / (sizeOf(spenders[0]![1]) || 1)}%`);
    return line;
  });
  const rest = spenders.length - MOST_TASKS;
  fill(byId('costs'), [...lines, rest > 0 && element('small', '', plural(rest, 'cheaper task'))]);
  const savings = savingsOf(summary, accounts);
  fill(
    byId('savings'),
    savings.map((saving) =>
      element(
        'div',
        'saving',
        element('span', '', saving.name),
        element('b', 'number', amount(saving)),
        element('small', '', saving.note),
      ),
    ),
  );
  byId('cost').hidden = spenders.length + savings.length === 0;
  byId('savings').parentElement!.hidden = savings.length === 0;
  const known = savings.filter(({ usd }) => usd !== null);
  if (known.length === 0) return undefined;
  return amount({
    usd: sum(known.map(({ usd }) => usd!)),
    isEstimate: known.some(({ isEstimate }) => isEstimate),
  });
}
