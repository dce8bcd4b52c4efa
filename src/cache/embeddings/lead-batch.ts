import type { Identity } from '../../key/identify.ts';
import type { Entry } from '../../store/entry.ts';
import type { Ask } from '../ask.ts';
import type { Claim } from '../buffers.ts';
import { bypass } from '../bypass.ts';
import type { Cache } from '../cache.ts';
import { Fill } from '../fill.ts';
import type { Flight, Standing } from '../flight.ts';
import { findOrLease, outwait } from '../lease.ts';
import { hit, type Outcome } from '../outcome.ts';
import type { Finding } from '../tiers.ts';
import { sleep } from '../waiters.ts';
import { agree, outdate } from './agreement.ts';
import { batchHit } from './batch-outcome.ts';
import { fillBatch } from './fill-batch.ts';

type Batch = NonNullable<Identity['batch']>;

/** A packed float takes about this much, and base64 a little less. */
const BYTES_PER_VALUE = 6.4;
/** Assumed when the request does not say. */
const LARGE_DIMENSIONS = 3072;
/** Indexers send many large batches at once. Waiting a while for room is cheaper for them than a bypass. */
const WAITS_FOR_ROOM = 100;
const WAIT_MS = 100;

/** Leads an embeddings request: gathers its inputs from memory and the store, and asks the provider for the rest. */
export async function leadBatch(cache: Cache, ask: Ask, batch: Batch, flight: Flight, standing: Standing) {
  const distinct = [...new Set(batch.keys)];
  const claim = cache.buffers.claim();
  const size = distinct.length * (batch.dimensions ?? LARGE_DIMENSIONS) * BYTES_PER_VALUE;
  for (let waits = 0; !claim.grow(size); waits++) {
    if (waits === WAITS_FOR_ROOM || size > cache.host.bufferBytes) {
      flight.end();
      return bypass(cache.host, ask.call, 'buffers-full', ask.bytes);
    }
    await sleep(cache.host, WAIT_MS);
  }
  try {
    return await gatherAndFill(cache, ask, batch, flight, standing, claim);
  } catch (error) {
    claim.release();
    throw error;
  }
}

async function gatherAndFill(
  cache: Cache,
  ask: Ask,
  { keys }: Batch,
  flight: Flight,
  { shared, storeFailed }: Standing,
  claim: Claim,
): Promise<Outcome> {
  const { tiers } = cache;
  const findings = new Map<string, Finding>();
  const missing = () => [...new Set(keys)].filter((key) => !findings.get(key)?.kept);
  const gather = async () => {
    const wanted = missing();
    for (const [index, finding] of (await tiers.find(wanted, ask)).entries())
      findings.set(wanted[index] as string, finding);
  };
  // With a stale mirror the store is asked for everything, which saves a round trip.
  for (const key of tiers.isTrusted(ask.call) ? keys : []) {
    const kept = tiers.recall(key, ask.call);
    if (kept && tiers.isCurrent(kept, ask)) findings.set(key, { kept });
  }

  // The request's own key holds its lease, or a remembered 404. Both lookups travel together.
  let [whole]: [Finding, unknown?] = storeFailed
    ? [{}]
    : await Promise.all([findOrLease(cache, ask, flight, shared), gather()]);
  const waits = whole.busy !== undefined && missing().length > 0;
  if (waits) {
    whole = await outwait(cache, ask, flight, whole);
    await gather();
  }

  if (!agree([...findings.values()].flatMap(({ kept }) => kept?.entry.header.vector ?? []))) outdate(findings);
  const entries = keys.map((key) => findings.get(key)?.kept?.entry);
  const tier = waits ? 'flight' : 'store';
  if (entries.every((entry): entry is Entry => entry !== undefined)) {
    flight.end();
    return batchHit(cache, ask, entries, tier, claim);
  }
  if (whole.kept) {
    flight.settle({ kind: 'found', kept: whole.kept, tier });
    flight.end();
    claim.release();
    return hit(cache, ask, whole.kept.entry, tier);
  }
  return fillBatch(new Fill(cache, ask, flight, whole), keys, findings, claim);
}
