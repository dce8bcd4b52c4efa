import { service } from '../apis/service.ts';
import { type Call, type HeaderList, mediaType } from '../call.ts';
import { roleOf } from '../upstream/header-rules.ts';
import type { Rules } from './rules.ts';

export function countsInKey(call: Call, name: string): boolean {
  const role = roleOf(name);
  const counts = role === 'counts' || (role === 'llm-noise' && call.api === service);
  return counts && !call.provider.excludeHeaders.includes(name);
}

export function keyedHeaders(call: Call): HeaderList {
  const keyed: HeaderList = [];
  for (const header of call.headers) {
    const name = header[0];
    if (countsInKey(call, name)) keyed.push(name === 'content-type' ? [name, mediaType(header[1])] : header);
  }
  return keyed;
}

/** Pairs stay as they were written, since decoding can lose bytes. Repeats of one name keep their order. */
export function sortedQuery(query: string): string[] {
  if (query === '') return [];
  return query
    .split('&')
    .map((pair) => ({ pair, name: new URLSearchParams(pair).keys().next().value ?? '' }))
    .sort((a, b) => (a.name < b.name ? -1 : a.name > b.name ? 1 : 0))
    .map(({ pair }) => pair);
}

/** All that a key holds besides the body, as two JSON values with a comma between. */
export function scopeOf(call: Call, rules: Rules): string {
  const { namespace, sample } = call.directives;
  const request = [call.method, call.path, sortedQuery(call.query), keyedHeaders(call), namespace, sample ?? null];
  return `${rules.identity},${JSON.stringify(request)}`;
}
