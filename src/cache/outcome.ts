import type { CacheStatus, Tier } from '../events.ts';
import { Fault } from '../fault.ts';
import type { BypassReason } from '../reasons.ts';
import type { Entry } from '../store/entry.ts';
import type { Body } from '../upstream/forward.ts';
import type { Ask } from './ask.ts';
import type { Cache } from './cache.ts';

/** How a call was answered. `http/respond.ts` turns it into a response. */
export interface Outcome {
  cache: CacheStatus;
  detail?: Tier | BypassReason;
  key?: string;
  model?: string;
  ageMs?: number;
  status: number;
  /** A provider's own headers, or those that an entry replays. */
  headers: Headers | Record<string, string>;
  body: Body;
}

export function hit(cache: Cache, ask: Ask, { header, body }: Pick<Entry, 'header' | 'body'>, tier: Tier): Outcome {
  const { model } = ask.traits;
  if (header.status === 200)
    cache.report({ type: 'saved', provider: ask.call.provider.name, model, cost: header.cost });
  const ageMs = ask.call.startedAt - header.createdAt;
  return {
    cache: 'HIT',
    detail: tier,
    key: ask.key,
    model,
    ageMs,
    status: header.status,
    headers: header.headers,
    body,
  };
}

export function miss(ask: Ask, { status, headers }: Pick<Outcome, 'status' | 'headers'>, body: Body): Outcome {
  return { cache: 'MISS', key: ask.key, model: ask.traits.model, status, headers, body };
}

/** A 404, where HTTP has 504: clients retry a 504 for minutes. */
export const cacheMiss = (why = 'The cache has no answer that this request accepts') =>
  new Fault(404, 'cache_miss', `${why}, and it has Cache-Control: only-if-cached.`);
