import type { Ask } from './ask.ts';
import type { Cache } from './cache.ts';
import { deliver } from './deliver.ts';
import { leadBatch } from './embeddings/lead-batch.ts';
import { Fill } from './fill.ts';
import type { Flight, Standing } from './flight.ts';
import { findOrLease, outwait } from './lease.ts';
import { hit, type Outcome } from './outcome.ts';
import type { Finding } from './tiers.ts';

/** Opens a flight, and answers from the store or else from the provider. */
export async function lead(cache: Cache, ask: Ask, standing: Standing): Promise<Outcome> {
  const flight = cache.flights.open(ask.key, standing.shared);
  flight.claim = ask.claim;
  ask.claim = undefined;
  try {
    return await (ask.batch
      ? leadBatch(cache, ask, ask.batch, flight, standing)
      : leadOne(cache, ask, flight, standing));
  } catch (error) {
    flight.end();
    throw error;
  }
}

async function leadOne(cache: Cache, ask: Ask, flight: Flight, { shared, storeFailed }: Standing): Promise<Outcome> {
  const { stream } = ask.traits;
  const leave = stream ? flight.attend(ask.call.request.signal) : undefined;
  // A stream takes no lease: waiting on another instance would cost it its first token.
  let finding: Finding = storeFailed ? {} : await findOrLease(cache, ask, flight, shared && !stream);
  const tier = finding.busy ? 'flight' : 'store';
  if (finding.busy) finding = await outwait(cache, ask, flight, finding);
  if (finding.kept) {
    flight.settle({ kind: 'found', kept: finding.kept, tier });
    flight.end();
    return hit(cache, ask, finding.kept.entry, tier);
  }
  const fill = new Fill(cache, ask, flight, finding);
  return deliver(fill, await fill.send(ask.bytes), leave);
}
