import { reportsSuccess } from '../apis/service.ts';
import type { Call } from '../call.ts';
import type { Route } from '../config/config.ts';
import { Fault } from '../fault.ts';
import { MB } from '../limits.ts';
import { target } from '../store/targets.ts';
import { type Body, relayedBody, unreachable } from '../upstream/forward.ts';
import { readWhile } from '../upstream/streams.ts';
import { bypassed, sendOn } from './bypass.ts';
import type { Cache } from './cache.ts';
import type { Outcome } from './outcome.ts';

/** A longer reply is not searched for its `success` field, and counts as a success. */
const MAX_INSPECTED_BYTES = MB;

/** Relays a write, and purges its tags before the caller hears of it. */
export function writeThrough(cache: Cache, call: Call, route: Route, sent: Body): Promise<Outcome> {
  const work = write(cache, call, route, sent);
  // The purge must happen even if the caller leaves, so the write is not tied to its connection.
  cache.host.waitUntil(work.catch(() => {}));
  return work;
}

async function write({ host, purges }: Cache, call: Call, route: Route, sent: Body): Promise<Outcome> {
  const targets = route.purges.map(target.tag);
  try {
    const reply = await sendOn(host, call, 'write', sent);
    let body: Body = relayedBody(reply);
    let refused = reply.status >= 400 && reply.status < 500 && reply.status !== 408;
    if (route.success && body && reply.status < 300) {
      body = await readWhile(body, (_chunk, total) => total <= MAX_INSPECTED_BYTES);
      refused = body instanceof Uint8Array && reportsSuccess(route.success, body) === false;
    }
    // A 202 promises the change for later. A 5xx may come from a gateway that gave up while the write ran on.
    if (!refused) await purges.afterWrite(targets, reply.status >= 400 || reply.status === 202 ? 'unknown' : 'done');
    return bypassed(call, 'write', reply, body);
  } catch (error) {
    if (!call.directives.onlyIfCached) await purges.afterWrite(targets, 'unknown');
    throw error instanceof Fault ? error : unreachable(call, error);
  }
}
