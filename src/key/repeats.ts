import { LRUCache } from 'lru-cache';
import { MB } from '../limits.ts';
import type { Identity } from './identify.ts';

const SEEN_SLOTS = 1 << 14;

/** The identities of recent requests, by fingerprint. */
export class Repeats {
  readonly #identities = new LRUCache<string, Identity>({
    maxSize: 4 * MB,
    sizeCalculation: ({ traits, batch }) => 640 + 2 * traits.model.length + 100 * (batch?.keys.length ?? 0),
  });
  /** The first digits of recent keys. It costs the garbage collector nothing, unlike a remembered identity. */
  readonly #seen = new Uint32Array(SEEN_SLOTS);

  get(fingerprint: string): Identity | undefined {
    return this.#identities.get(fingerprint);
  }

  set(fingerprint: string, identity: Identity): void {
    this.#identities.set(fingerprint, identity);
  }

  /** Notes a key, and tells whether it was probably noted before. */
  isSecondSight(key: string): boolean {
    const digits = Number.parseInt(key.slice(0, 8), 16);
    const wasSeen = this.#seen[digits % SEEN_SLOTS] === digits;
    this.#seen[digits % SEEN_SLOTS] = digits;
    return wasSeen;
  }
}
