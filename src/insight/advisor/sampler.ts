import { toBytes } from '../../bytes.ts';
import type { Cache } from '../../cache/cache.ts';
import type { CacheEvent } from '../../events.ts';
import { MB } from '../../limits.ts';
import { MAX_SAMPLES } from '../../store/ledger.ts';
import type { Prices } from '../prices.ts';
import { dissect } from './dissect.ts';
import { fingerprint, type Sample } from './sample.ts';

type Miss = Extract<CacheEvent, { type: 'miss' }>;

const SAMPLES_PER_SECOND = 4;
const BURST_BYTES = 4 * MB;
const BYTES_PER_SECOND = MB / 8;
const MAX_BODY_BYTES = MB;
/** A full batch of these fits one request to Upstash. A batch that did not would hold up all counts for good. */
const MAX_SAMPLE_BYTES = 3072;

/** Picks misses by a token bucket, and turns each into a sample after its request has been answered. */
export class Sampler {
  readonly #cache: Cache;
  readonly #prices: () => Promise<Prices>;
  readonly #keep: (sample: string) => void;
  readonly #waiting: Miss[] = [];
  #samples = MAX_SAMPLES;
  #bytes = BURST_BYTES;
  #filledAt = 0;

  constructor(cache: Cache, prices: () => Promise<Prices>, keep: (sample: string) => void) {
    this.#cache = cache;
    this.#prices = prices;
    this.#keep = keep;
  }

  offer(miss: Miss): void {
    const { host, config } = this.#cache;
    // No exclusion would have made a hit of an answer that is not kept, or of a request that asked for a new one.
    if (!miss.stored || miss.call.directives.refresh || !config.adminToken) return;
    if (!this.#take(miss.bytes.length, host.now())) return;
    this.#waiting.push(miss);
    host.waitUntil(host.nextTurn().then(() => this.catchUp()));
  }

  async catchUp(): Promise<void> {
    for (let miss = this.#waiting.shift(); miss; miss = this.#waiting.shift()) {
      // A body that cannot be canonicalised is keyed on its bytes, and no advice would change that.
      const sample = await this.#sample(miss).catch(() => undefined);
      const line = sample && JSON.stringify(sample);
      if (line && toBytes(line).length <= MAX_SAMPLE_BYTES) this.#keep(line);
    }
  }

  #take(bytes: number, now: number): boolean {
    const seconds = Math.max(0, now - this.#filledAt) / 1000;
    this.#filledAt = now;
    this.#samples = Math.min(MAX_SAMPLES, this.#samples + seconds * SAMPLES_PER_SECOND);
    this.#bytes = Math.min(BURST_BYTES, this.#bytes + seconds * BYTES_PER_SECOND);
    if (this.#samples < 1 || bytes > Math.min(this.#bytes, MAX_BODY_BYTES)) return false;
    this.#samples--;
    this.#bytes -= bytes;
    return true;
  }

  async #sample({ call, model, bytes, cost }: Miss): Promise<Sample | undefined> {
    const { provider, api, directives, startedAt: at } = call;
    const parts = api && dissect(call, api, bytes);
    if (!parts) return undefined;
    return {
      ...(await fingerprint(this.#cache, provider, parts)),
      provider: provider.name,
      at,
      ttlMs: Math.min(directives.ttlMs ?? provider.ttlMs, this.#cache.config.maxTtlMs),
      ms: cost.ms,
      usd: cost.usage && (await this.#prices()).of(provider, model, cost.usage, at),
    };
  }
}
