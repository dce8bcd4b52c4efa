import { LRUCache } from 'lru-cache';

/** What an item's objects and strings take on the heap, beside its body. */
const OVERHEAD_BYTES = 1536;

/** An LRU bounded in bytes. */
export class Memory<Item extends { entry: { body: Uint8Array } }> {
  readonly #items?: LRUCache<string, Item>;

  constructor(maxBytes: number, onEviction: () => void) {
    if (maxBytes <= OVERHEAD_BYTES) return;
    this.#items = new LRUCache({
      maxSize: maxBytes,
      sizeCalculation: ({ entry }) => entry.body.length + OVERHEAD_BYTES,
      dispose: (_item, _key, reason) => reason === 'evict' && onEviction(),
    });
  }

  get(key: string): Item | undefined {
    return this.#items?.get(key);
  }

  set(key: string, item: Item): void {
    this.#items?.set(key, item);
  }

  delete(key: string): void {
    this.#items?.delete(key);
  }
}
