import type { Ask } from './ask.ts';
import type { Cache } from './cache.ts';
import type { Flight } from './flight.ts';
import { type Proof, TRUST_MS } from './mirror.ts';
import { hit, type Outcome } from './outcome.ts';
import { suits } from './tiers.ts';

/** Waits for a flight's answer. Undefined if it has none for this request, and then it cannot be joined again. */
export async function follow(cache: Cache, ask: Ask, flight: Flight): Promise<Outcome | undefined> {
  const leave = ask.traits.stream ? flight.attend(ask.call.request.signal) : undefined;
  const outcome = await join(cache, ask, flight, leave);
  if (!outcome) {
    flight.close();
    leave?.();
  }
  return outcome;
}

async function join(cache: Cache, ask: Ask, flight: Flight, leave?: () => void): Promise<Outcome | undefined> {
  if (!(await flight.pulse.until(() => flight.calling ?? flight.result))) return undefined;
  if (flight.calling && !(await mayJoin(cache, ask, flight, flight.calling))) return undefined;
  await flight.pulse.until(() => flight.result);

  const { result } = flight;
  switch (result?.kind) {
    case 'found': {
      // The leader's read may be older than a purge that returned before this request began.
      const usable = suits(result.kept.entry.header, ask.call) && (await isProven(cache, ask, result.kept));
      return usable ? hit(cache, ask, result.kept.entry, result.tier) : undefined;
    }
    case 'answered':
      return suits(result.answer.header, ask.call) ? hit(cache, ask, result.answer, 'flight') : undefined;
    case 'streaming': {
      const body = result.spool.open('follower', ask.call.request.signal, leave);
      if (!body) return undefined;
      flight.streamFollowers++;
      const { key, traits } = ask;
      return {
        cache: 'HIT',
        detail: 'flight',
        key,
        model: traits.model,
        ageMs: 0,
        status: 200,
        headers: result.headers,
        body,
      };
    }
    case 'nothing':
    case undefined:
      return undefined;
  }
}

/**
 * The race:  1. the leader calls the provider   2. a purge returns   3. this request arrives.
 * The answer is from before the purge, so this request must not have it.
 */
async function mayJoin(cache: Cache, ask: Ask, flight: Flight, calling: NonNullable<Flight['calling']>) {
  if (calling.proof) return isProven(cache, ask, calling.proof);
  // With the store down, a crowd can still share a call so recent that no purge elsewhere binds it yet.
  const isRecent = Math.abs(ask.call.startedAt - flight.startedAt) < TRUST_MS;
  return isRecent && calling.mirrorVersion === cache.mirror.version && !cache.purges.owesAny(calling.targets);
}

async function isProven({ tiers, reads }: Cache, ask: Ask, proof: Proof): Promise<boolean> {
  if (!tiers.isTrusted(ask.call)) await reads.checkGeneration();
  return tiers.isTrusted(ask.call) && tiers.isCurrent(proof, ask);
}
