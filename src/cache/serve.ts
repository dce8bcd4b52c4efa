import type { Call } from '../call.ts';
import { Fault } from '../fault.ts';
import { MAX_RELAYED_BYTES } from '../limits.ts';
import type { Ask } from './ask.ts';
import { bypass } from './bypass.ts';
import type { Cache } from './cache.ts';
import { agree } from './embeddings/agreement.ts';
import { batchHit } from './embeddings/batch-outcome.ts';
import { follow } from './follow.ts';
import { lead } from './lead.ts';
import { hit, type Outcome } from './outcome.ts';
import { consider } from './policy.ts';
import { tooLarge } from './request-body.ts';
import type { Kept } from './tiers.ts';
import { writeThrough } from './write-route.ts';

/** A follower whose leader has nothing for it follows one more, then goes alone. */
const MAX_FLIGHTS_FOLLOWED = 2;

/** The path of a request: policy → key → memory → follow or lead a flight. */
export async function serve(cache: Cache, call: Call): Promise<Outcome> {
  cache.purges.retryOwed();
  if ((call.length ?? 0) > MAX_RELAYED_BYTES) throw tooLarge();
  const claim = cache.buffers.claim();
  let ask: Ask | undefined;
  try {
    const considered = await consider(cache, call, claim);
    if ('reason' in considered) {
      const { reason, body, model } = considered;
      if (reason === 'write' && call.route) return await writeThrough(cache, call, call.route, body);
      return { ...(await bypass(cache.host, call, reason, body)), model };
    }
    ask = considered;
    return await answer(cache, ask);
  } catch (error) {
    if (error instanceof Fault) error.key = ask?.key;
    throw error;
  } finally {
    (ask ? ask.claim : claim)?.release();
  }
}

async function answer(cache: Cache, ask: Ask): Promise<Outcome> {
  const { tiers } = cache;
  const { refresh, onlyIfCached } = ask.call.directives;
  let storeFailed = false;
  for (let followed = 0; ; followed++) {
    const candidates = recall(cache, ask);
    if (candidates) {
      if (!storeFailed && !tiers.isTrusted(ask.call)) storeFailed = !(await cache.reads.checkGeneration());
      if (tiers.isTrusted(ask.call) && candidates.every((kept) => tiers.isCurrent(kept, ask))) {
        const { entry } = candidates[0] as Kept;
        if (!entry.header.vector) return hit(cache, ask, entry, 'memory');
        return batchHit(
          cache,
          ask,
          candidates.map((kept) => kept.entry),
          followed > 0 ? 'flight' : 'memory',
        );
      }
    }
    const shared = !refresh && !onlyIfCached && followed < MAX_FLIGHTS_FOLLOWED;
    const flight = shared ? cache.flights.get(ask.key) : undefined;
    if (!flight) return lead(cache, ask, { shared, storeFailed });
    const outcome = await follow(cache, ask, flight);
    if (outcome) return outcome;
  }
}

/** What memory would answer with: the request's entry, or one for each of its inputs. */
function recall({ tiers }: Cache, { key, call, batch }: Ask): Kept[] | undefined {
  const whole = tiers.recall(key, call);
  if (whole) return [whole];
  const parts = batch?.keys.map((inputKey) => tiers.recall(inputKey, call));
  if (!parts?.every((kept) => kept !== undefined)) return undefined;
  return agree(parts.map(({ entry }) => entry.header.vector)) ? parts : undefined;
}
