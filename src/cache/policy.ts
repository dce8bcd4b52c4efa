import type { Traits } from '../apis/api.ts';
import type { Call } from '../call.ts';
import type { BypassReason } from '../reasons.ts';
import type { Body } from '../upstream/forward.ts';
import { type Ask, toAsk } from './ask.ts';
import type { Claim } from './buffers.ts';
import type { Cache } from './cache.ts';
import { readBody, unreadBody } from './request-body.ts';

/** Why a call is only relayed, and the body to relay. */
export interface Objection {
  reason: BypassReason;
  body: Body;
  model?: string;
}

/** Decides whether a call has a place in the cache, reading no more of it than that takes. */
export async function consider(cache: Cache, call: Call, claim: Claim): Promise<Ask | Objection> {
  const { api } = call;
  if (!api) return { reason: call.route ? 'write' : 'uncached-path', body: unreadBody(call) };
  if (call.directives.noStore) return { reason: 'no-store', body: unreadBody(call) };

  const bytes = await readBody(call, claim);
  if (!(bytes instanceof Uint8Array)) return bytes;
  const body = call.method === 'GET' ? null : bytes;
  const identity = await cache.identifier.identify(call, api, bytes);
  if (typeof identity === 'string') return { reason: identity, body };

  const ask = toAsk(call, api, bytes, identity, claim);
  const reason = reachObjection(call, ask.traits) ?? (cache.purges.owesAny(ask.targets) ? 'purge-pending' : undefined);
  return reason ? { reason, body, model: ask.traits.model } : ask;
}

export function reachObjection(call: Call, { reach }: Traits): BypassReason | undefined {
  return reach === 'live' && call.provider.cacheLiveRequests ? undefined : reach;
}
