import type { Tier } from '../../events.ts';
import type { Entry, VectorHeader } from '../../store/entry.ts';
import type { Ask } from '../ask.ts';
import type { Claim } from '../buffers.ts';
import type { Cache } from '../cache.ts';
import type { Outcome } from '../outcome.ts';
import { assemble } from './assemble.ts';
import type { Part } from './split.ts';

const JSON_HEADERS = { 'content-type': 'application/json' };

export const partOf = ({ header, body }: Entry): Part => ({ vector: header.vector as VectorHeader, body });

export function reportSaving({ report }: Cache, ask: Ask, entries: readonly Entry[]): void {
  let input = 0;
  let ms = 0;
  for (const { header } of entries) {
    input += header.cost.usage?.input ?? Number.NaN;
    ms += header.cost.ms;
  }
  const usage = Number.isNaN(input) ? undefined : { input, output: 0 };
  report({ type: 'saved', provider: ask.call.provider.name, model: ask.traits.model, cost: { usage, ms } });
}

/** A reply's body, which holds on to `claim` until the caller has read it or left. */
export function batchBody(ask: Ask, parts: readonly Part[], claim?: Claim) {
  const release = () => claim?.release();
  const body = assemble(parts, release);
  if (claim && body instanceof ReadableStream) {
    const { signal } = ask.call.request;
    if (signal.aborted) release();
    else signal.addEventListener('abort', release, { once: true });
  }
  return body;
}

/** @param entries one per input, in the caller's order. */
export function batchHit(cache: Cache, ask: Ask, entries: readonly Entry[], tier: Tier, claim?: Claim): Outcome {
  reportSaving(cache, ask, entries);
  return {
    cache: 'HIT',
    detail: tier,
    key: ask.key,
    model: ask.traits.model,
    ageMs: ask.call.startedAt - Math.min(...entries.map(({ header }) => header.createdAt)),
    status: 200,
    headers: JSON_HEADERS,
    body: batchBody(ask, entries.map(partOf), claim),
  };
}
