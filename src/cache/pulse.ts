import type { Host } from '../host.ts';
import { Waiters } from './waiters.ts';

export const BEAT_MS = 1000;
const MISSED_BEATS = 5;

/**
 * A leader's sign of life, by which followers tell a slow provider from a leader that workerd has killed. Beats are
 * counted, not timed, so that a pause of the whole process is not taken for a death.
 */
export class Pulse {
  readonly #waiters: Waiters;
  #beats = 0;

  constructor(host: Host) {
    this.#waiters = new Waiters(host);
  }

  beat(): void {
    this.#beats++;
  }

  /** Something that a waiter may be waiting for has changed. */
  changed(): void {
    this.#waiters.wake();
  }

  /** False if the leader died first. */
  async until(condition: () => unknown): Promise<boolean> {
    for (let missed = 0; !condition(); ) {
      const beats = this.#beats;
      const woken = await this.#waiters.wait(BEAT_MS);
      missed = woken || beats !== this.#beats ? 0 : missed + 1;
      if (missed >= MISSED_BEATS) return false;
    }
    return true;
  }
}
