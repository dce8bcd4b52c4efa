import type { Host } from '../host.ts';

export const FLUSH_AFTER_MS = 3000;
/** Cloudflare allows a request 30 s of background work, which this many attempts fit into. */
const AWAITED_ATTEMPTS = 6;

/** Runs a flush shortly after the first new count, and again while it fails. With nothing to send it holds no timer. */
export class FlushTimer {
  readonly #host: Host;
  readonly #flush: () => Promise<boolean>;
  /** A time and not a flag, because workerd drops a timer along with the request that set it. */
  #setAt = Number.NEGATIVE_INFINITY;
  #cancel?: () => void;
  #isStopped = false;

  /** @param flush resolves to whether all was sent. It must not reject. */
  constructor(host: Host, flush: () => Promise<boolean>) {
    this.#host = host;
    this.#flush = flush;
  }

  set(attempt = 1): void {
    const now = this.#host.now();
    if (Math.abs(now - this.#setAt) < 2 * FLUSH_AFTER_MS || this.#isStopped) return;
    this.#setAt = now;
    const done = this.#wait().then(async (isDue) => {
      this.#setAt = Number.NEGATIVE_INFINITY;
      if (isDue && !(await this.#flush())) this.set(attempt + 1);
    });
    if (attempt <= AWAITED_ATTEMPTS) this.#host.waitUntil(done);
  }

  stop(): void {
    this.#isStopped = true;
    this.#cancel?.();
  }

  #wait(): Promise<boolean> {
    return new Promise((resolve) => {
      const cancel = this.#host.after(FLUSH_AFTER_MS, () => resolve(true));
      this.#cancel = () => {
        cancel();
        resolve(false);
      };
    });
  }
}
