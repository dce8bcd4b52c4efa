import type { Host } from '../host.ts';

/** Smaller claims are not worth the bookkeeping. */
const COUNTED_FROM_BYTES = 64 * 1024;
/** workerd can kill a request before it releases its claim. */
const ABANDONED_AFTER_MS = 15 * 60_000;

/** One request's share of the buffers. */
export interface Claim {
  /** False, and nothing changes, if that much is not free. */
  grow(bytes: number): boolean;
  release(): void;
}

interface Share {
  bytes: number;
  grownAt: number;
  released: () => void;
}

/** Bounds what all requests together hold in memory. One that gets no share is relayed without being kept. */
export class Buffers {
  readonly #host: Host;
  readonly #shares = new Set<Share>();
  #used = 0;

  constructor(host: Host) {
    this.#host = host;
  }

  claim(): Claim {
    let size = 0;
    let share: Share | undefined;
    return {
      grow: (bytes) => {
        if (size + bytes >= COUNTED_FROM_BYTES) {
          const more = size + bytes - (share?.bytes ?? 0);
          if (!this.#hasRoom(more)) return false;
          share ??= this.#newShare();
          share.bytes += more;
          share.grownAt = this.#host.now();
          if (this.#shares.has(share)) this.#used += more;
        }
        size += bytes;
        return true;
      },
      release: () => share && this.#free(share),
    };
  }

  #newShare(): Share {
    const { promise, resolve } = Promise.withResolvers<void>();
    // Keeps the request alive after its caller leaves, long enough to release.
    this.#host.waitUntil(promise);
    const share = { bytes: 0, grownAt: 0, released: resolve };
    this.#shares.add(share);
    return share;
  }

  #hasRoom(bytes: number): boolean {
    if (this.#used + bytes <= this.#host.bufferBytes) return true;
    const cutoff = this.#host.now() - ABANDONED_AFTER_MS;
    for (const share of this.#shares) if (share.grownAt < cutoff) this.#free(share);
    return this.#used + bytes <= this.#host.bufferBytes;
  }

  #free(share: Share): void {
    if (this.#shares.delete(share)) this.#used -= share.bytes;
    share.released();
  }
}
