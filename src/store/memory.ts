import { LRUCache } from 'lru-cache';

/** What an item's objects and strings take on the heap, beside its body, with the garbage collector's slack. */
const OVERHEAD_BYTES = 3072;
const TRIAL_PLACES = 1024;

/**
 * An LRU bounded in bytes. A new answer is only on trial: unless it is asked for before `TRIAL_PLACES` more have come,
 * it goes, and is then still in the store. So a flood of one-off prompts cannot push out the popular ones.
 */
export class Memory<Item extends { entry: { body: Uint8Array } }> {
  readonly #items?: LRUCache<string, { item: Item; onTrial: boolean }>;
  readonly #onEviction: () => void;
  /** A ring of the keys most recently put on trial. */
  readonly #trials: (string | undefined)[] = [];
  #nextTrial = 0;

  constructor(maxBytes: number, onEviction: () => void) {
    this.#onEviction = onEviction;
    if (maxBytes <= OVERHEAD_BYTES) return;
    this.#items = new LRUCache({
      maxSize: maxBytes,
      sizeCalculation: ({ item }) => item.entry.body.length + OVERHEAD_BYTES,
      dispose: (_held, _key, reason) => reason === 'evict' && onEviction(),
    });
  }

  get(key: string): Item | undefined {
    const held = this.#items?.get(key);
    if (held) held.onTrial = false;
    return held?.item;
  }

  set(key: string, item: Item, onTrial: boolean): void {
    if (!this.#items) return;
    if (onTrial) {
      const oldest = this.#trials[this.#nextTrial];
      if (oldest && this.#items.peek(oldest)?.onTrial && this.#items.delete(oldest)) this.#onEviction();
      this.#trials[this.#nextTrial] = key;
      this.#nextTrial = (this.#nextTrial + 1) % TRIAL_PLACES;
    }
    this.#items.set(key, { item, onTrial });
  }

  delete(key: string): void {
    this.#items?.delete(key);
  }
}
