import type { Host } from '../host.ts';
import { sleep } from './waiting.ts';

/** Smaller claims are not worth the bookkeeping. */
export const COUNTED_FROM_BYTES = 16 * 1024;
/** workerd can kill a request before it releases its claim. */
const ABANDONED_AFTER_MS = 15 * 60_000;
const WAITS_FOR_ROOM = 100;
const WAIT_MS = 100;

/** How full the buffers may get for each use, so that pressure costs new entries first and hits last. */
const FULL_AT = {
  /** A body that has yet to arrive, taken at its word. */
  promise: 1 / 4,
  /** An answer to keep, or a very large request. */
  entry: 7 / 8,
  /** A request that waits for another's answer. */
  follower: 15 / 16,
  /** A request on its way to a lookup. */
  lookup: 1,
  /** Bytes that are in memory already, and cannot be refused. */
  held: Number.POSITIVE_INFINITY,
};

type Use = keyof typeof FULL_AT;

/** One request's share of the buffers. */
export interface Claim extends Disposable {
  /** Sets its size. False, and nothing changes, if there is no room for that use. */
  resize(bytes: number, use: Use): boolean;
  /** `resize` for entries, with patience. Indexers send many large batches at once, and a wait costs less than a bypass. */
  waitFor(bytes: number): Promise<boolean>;
}

interface Share {
  bytes: number;
  resizedAt: number;
  released: () => void;
}

/** Bounds what all requests together hold in memory. One that gets no share is relayed without being kept. */
export class Buffers {
  readonly #host: Host;
  readonly #budget: number;
  readonly #shares = new Map<Claim, Share>();
  #used = 0;

  constructor(host: Host, budget: number) {
    this.#host = host;
    this.#budget = budget;
  }

  claim(): Claim {
    const claim: Claim = {
      resize: (bytes, use) => this.#resize(claim, bytes, use),
      waitFor: (bytes) => this.#waitFor(claim, bytes),
      [Symbol.dispose]: () => this.#release(claim),
    };
    return claim;
  }

  async #waitFor(claim: Claim, bytes: number): Promise<boolean> {
    for (let waits = 0; !claim.resize(bytes, 'entry'); waits++) {
      if (waits === WAITS_FOR_ROOM || bytes > this.#budget * FULL_AT.entry) return false;
      await sleep(this.#host, WAIT_MS);
    }
    return true;
  }

  #resize(claim: Claim, bytes: number, use: Use): boolean {
    if (bytes < COUNTED_FROM_BYTES) {
      this.#release(claim);
      return true;
    }
    const fits = () => this.#used - (this.#shares.get(claim)?.bytes ?? 0) + bytes <= this.#budget * FULL_AT[use];
    if (!fits() && !(this.#releaseAbandoned() && fits())) return false;
    const share = this.#shares.get(claim) ?? this.#newShare(claim);
    this.#used += bytes - share.bytes;
    share.bytes = bytes;
    share.resizedAt = this.#host.now();
    return true;
  }

  #newShare(claim: Claim): Share {
    const { promise, resolve } = Promise.withResolvers<void>();
    // Keeps the request alive after its caller leaves, long enough to release.
    this.#host.waitUntil(promise);
    const share = { bytes: 0, resizedAt: 0, released: resolve };
    this.#shares.set(claim, share);
    return share;
  }

  #releaseAbandoned(): boolean {
    const [used, cutoff] = [this.#used, this.#host.now() - ABANDONED_AFTER_MS];
    for (const [claim, { resizedAt }] of this.#shares) if (resizedAt < cutoff) this.#release(claim);
    return this.#used < used;
  }

  #release(claim: Claim): void {
    const share = this.#shares.get(claim);
    if (!share) return;
    this.#shares.delete(claim);
    this.#used -= share.bytes;
    share.released();
    this.#host.released?.(share.bytes);
  }
}
