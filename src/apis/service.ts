import { toText } from '../bytes.ts';
import type { Route } from '../config/config.ts';
import { parseJson } from '../json.ts';
import type { Api } from './api.ts';
import { result } from './reading.ts';

/** Any JSON service, on a path that one of the provider's `routes` caches. */
export const service: Api = {
  name: 'route',
  path: /^/,
  content: [],
  volatile: [],
  describe: () => ({ model: '', stream: false }),
  read: () => result(true),
};

/** What a reply's `success` field says. Undefined if the reply has no such field. */
export function reportsSuccess({ field, values }: NonNullable<Route['success']>, reply: Uint8Array) {
  let value = parseJson(toText(reply));
  for (const step of field.split('.')) value = (value as Record<string, unknown> | null | undefined)?.[step];
  return value === undefined ? undefined : values.includes(value);
}
