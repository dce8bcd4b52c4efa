import type { Host } from '../host.ts';

export const sleep = (host: Host, ms: number) => new Promise<void>((resolve) => host.after(ms, resolve));

/**
 * Lets one request wait for another. On workerd a waiter needs a promise and a timer of its own: with nothing of its
 * own pending it is cancelled as hung, and the promise of a request that was cancelled never settles.
 */
export class Waiters {
  protected readonly host: Host;
  #waiting?: Set<(woken: boolean) => void>;

  constructor(host: Host) {
    this.host = host;
  }

  /** False if `ms` passed first. */
  async wait(ms: number): Promise<boolean> {
    const { promise, resolve } = Promise.withResolvers<boolean>();
    this.#waiting ??= new Set();
    this.#waiting.add(resolve);
    const cancel = this.host.after(ms, () => {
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

export const BEAT_MS = 1000;
const MISSED_BEATS = 5;

/**
 * A leader's sign of life, by which followers tell a slow provider from a leader that workerd has killed. Beats are
 * counted, not timed, so that a pause of the whole process is not taken for a death.
 */
export class Heartbeat extends Waiters {
  beats = 0;

  /** False if the leader died or `ms` passed first. Whatever `condition` reads must `wake` when it changes. */
  async until(condition: () => unknown, ms = Number.POSITIVE_INFINITY): Promise<boolean> {
    const deadline = this.host.now() + ms;
    for (let missed = 0; !condition(); ) {
      const [beats, left] = [this.beats, deadline - this.host.now()];
      if (missed >= MISSED_BEATS || left <= 0) return false;
      const woken = await this.wait(Math.min(BEAT_MS, left));
      missed = woken || beats !== this.beats ? 0 : missed + 1;
    }
    return true;
  }
}
