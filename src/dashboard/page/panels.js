import { bar, byId, element, fill } from './dom.js';
import { causes } from './reasons.js';
import { atLeast, billedFor, compact, counted, duration, errorList, mean, percent, whole } from './wording.js';

/** @typedef {import('../../http/routes.ts').StatsReply} Stats */

/** @type {Record<string, string>} */
const STORES = { sqlite: 'Embedded SQLite', redis: 'Redis', upstash: 'Redis over REST' };

/** @param {Stats} stats */
export function showHeadline({ totals, latency }) {
  const { saved, billed, hits, misses, partial } = totals;
  const unpriced = saved.unpriced > 0 ? ` ${counted(saved.unpriced, 'saved answer')} had no known price.` : '';
  const withoutUsage = saved.withoutUsage > 0 ? ` ${counted(saved.withoutUsage, 'answer')} stated no usage.` : '';
  fill('money', atLeast(saved));
  fill('money-note', `Misses were billed ${atLeast(billed)}.${unpriced}`);
  fill('time', saved.usd === null && saved.answers === 0 ? 'unknown' : duration(saved.seconds));
  fill('time-note', `Mean hit ${mean(latency.hit)}, miss ${mean(latency.provider)}.`);
  fill('rate', percent(totals.hitRate));
  fill('rate-note', `${whole(hits)} of ${counted(hits + misses + partial, 'cacheable request')}.`);
  fill('tokens', compact(saved.inputTokens === null ? null : saved.inputTokens + (saved.outputTokens ?? 0)));
  fill('tokens-note', `${compact(saved.inputTokens)} in, ${compact(saved.outputTokens)} out.${withoutUsage}`);
}

/** @param {Stats['models']} models */
export function showModels(models) {
  /** @param {string} text */
  const money = (text) => element('td', text.includes('$') ? '' : 'quiet', text);
  const rows = models.map(({ provider, model, requests, hitRate, saved, billed, bypasses }) => {
    const name = element('th', '', element('bdi', '', model || '(no model)'), element('small', '', provider));
    name.scope = 'row';
    return element(
      'tr',
      '',
      name,
      element('td', '', whole(requests)),
      element('td', '', element('span', 'rated', bar(hitRate ?? 0), percent(hitRate))),
      money(atLeast(saved)),
      money(billedFor({ billed, bypasses })),
      element('td', '', duration(saved.seconds)),
    );
  });
  fill('models', ...rows);
}

/** @param {Stats['totals']} totals */
export function showCauses(totals) {
  const listed = causes(totals);
  const most = listed[0]?.count ?? 1;
  const items = listed.map(({ kind, code, count, text }) =>
    element(
      'li',
      '',
      element('span', '', text, element('small', '', kind === 'miss' ? kind : `${kind} · ${code}`)),
      element('b', '', whole(count)),
      bar(count / most),
    ),
  );
  fill('causes', ...items);
}

/** @param {Stats} stats */
export function showHealth({ store, counters, latency, totals }) {
  const isWell = store.state === 'ok';
  byId('state').dataset.state = store.state;
  fill('state', isWell ? 'Store is well' : 'Store is unwell');
  const { memory, store: fromStore, flight } = totals.hitsByTier;
  const facts = {
    Store: STORES[store.kind] ?? store.kind,
    State: isWell ? 'Well' : `Unwell, ${store.reason}`,
    'Mean store call': mean(latency.store),
    'Failed calls': whole(counters.storeErrors),
    Breaker: `${store.breaker === 'open' ? 'Open' : 'Closed'}, opened ${counted(counters.breakerOpenings, 'time')}`,
    'Writes skipped': whole(counters.writesSkipped),
    'Hits from memory': whole(memory),
    'Hits from the store': whole(fromStore),
    'Joined calls': whole(flight),
    'Error replies': errorList(totals.errorsByStatus),
    'Replies cut short': whole(totals.cut),
    Evictions: whole(counters.evictions),
    'Damaged entries': whole(counters.damagedEntries),
    Purges: `${whole(counters.purges)} done, ${whole(counters.purgeFailures)} failed`,
    'Late writes refused': whole(counters.lateWrites),
    'Time unsubscribed': duration(counters.unsubscribedSeconds),
  };
  const pairs = Object.entries(facts).map(([name, value]) =>
    element('div', '', element('dt', '', name), element('dd', '', value)),
  );
  fill('health', ...pairs);
}

export function showNoAnswer() {
  byId('state').dataset.state = 'unknown';
  fill('state', 'State unknown');
  fill('health', element('div', '', element('dt', '', 'State'), element('dd', '', 'Unknown')));
}

export async function showWelcome() {
  /** @type {{ baseUrls: Record<string, string> }} */
  const { baseUrls } = await (await fetch('/')).json();
  const pairs = Object.entries(baseUrls).map(([name, url]) =>
    element('div', '', element('dt', '', name), element('dd', '', element('code', '', url))),
  );
  fill('base-urls', ...pairs);
}
