import type { Call } from '../call.ts';
import { differences } from '../key/differences.ts';
import { sortedQuery } from '../key/scope.ts';
import { countedHeaders, type Examined } from './examine.ts';

export interface Comparison {
  /** Whether the two share an entry. Requests that are not cached share none, even with no differences. */
  same: boolean;
  /** Dotted paths in the body, then `provider`, `method`, `path`, `query.<name>` and `headers.<name>`. */
  differences: string[];
}

export function compare(a: Examined, b: Examined): Comparison {
  if (a.explanation.key !== null && a.explanation.key === b.explanation.key) return { same: true, differences: [] };
  const wereRead = a.body !== undefined && b.body !== undefined;
  const inBody = wereRead ? differences(a.body, b.body).map((path) => path || 'body') : [];
  const found = [...inBody, ...differences(envelope(a.call), envelope(b.call))];
  // Bodies that are keyed on their bytes can differ in what parsing hides.
  const isHidden = found.length === 0 && a.explanation.cacheable && b.explanation.cacheable;
  return { same: false, differences: isHidden ? ['body'] : found };
}

function envelope(call: Call) {
  const pairs = Map.groupBy(sortedQuery(call.query), (pair) => /^([^=]*)=/.exec(pair)?.[1] ?? '(unnamed)');
  return {
    provider: call.provider.name,
    method: call.method,
    path: call.path,
    query: Object.fromEntries([...pairs].map(([name, repeats]) => [name, repeats.join('&')])),
    headers: Object.fromEntries(countedHeaders(call)),
  };
}
