import type { Host } from '../host.ts';

export const sleep = (host: Host, ms: number) => new Promise<void>((resolve) => host.after(ms, resolve));

/**
 * Lets one request wait for another. On workerd a waiter needs a promise and a timer of its own: with nothing of its
 * own pending it is cancelled as hung, and the promise of a request that was cancelled never settles.
 */
export class Waiters {
  readonly #host: Host;
  #waiting?: Set<(woken: boolean) => void>;

  constructor(host: Host) {
    this.#host = host;
  }

  /** False if `ms` passed first. */
  async wait(ms: number): Promise<boolean> {
    const { promise, resolve } = Promise.withResolvers<boolean>();
    this.#waiting ??= new Set();
    this.#waiting.add(resolve);
    const cancel = this.#host.after(ms, () => {
      this.#waiting?.delete(resolve);
      resolve(false);
    });
    const woken = await promise;
    // Cancelled here and not in `wake`, because only its own request may touch a timer.
    cancel();
    return woken;
  }

  wake(): void {
    const waiting = this.#waiting;
    this.#waiting = undefined;
    if (waiting) for (const resolve of waiting) resolve(true);
  }
}
