import { runsWithin } from '../bytes.ts';
import type { Host } from '../host.ts';
import { type Entry, encodeEntry } from '../store/entry.ts';
import type { Guard } from '../store/guard.ts';
import { READ_BYTES } from '../store/store.ts';

/** An entry's stamp line and header, generously. */
const FRAME_BYTES = 1024;
/** A write gets a millisecond more for this many bytes. */
const BYTES_PER_MS = 1024;

/** Sends entries to the store. */
export class Writes {
  readonly #host: Host;
  readonly #guard: Guard;
  #open?: { entries: Entry[]; stored: Promise<number> };

  constructor(host: Host, guard: Guard) {
    this.#host = host;
    this.#guard = guard;
  }

  /** Resolves to how many of the entries the store has taken, counting from the first. */
  async write(entries: readonly Entry[]): Promise<number> {
    if (!this.#host.gathersWrites) return this.#send(entries);
    this.#open ??= this.#openBatch();
    const batch = this.#open;
    const before = batch.entries.length;
    batch.entries.push(...entries);
    return Math.min(entries.length, Math.max(0, (await batch.stored) - before));
  }

  #openBatch() {
    const entries: Entry[] = [];
    const stored = this.#host.nextTurn().then(() => {
      this.#open = undefined;
      return this.#send(entries);
    });
    return { entries, stored };
  }

  async #send(entries: readonly Entry[]): Promise<number> {
    const host = this.#host;
    let stored = 0;
    // Encoded a run at a time: a batch of embeddings would not fit in a Worker twice.
    for (const run of runsWithin(READ_BYTES, entries, ({ body }) => body.length + FRAME_BYTES)) {
      const now = host.now();
      const writes = run.map((entry) => ({
        key: entry.header.key,
        value: encodeEntry(entry, host.crc32),
        ttlMs: Math.max(1, entry.header.expiresAt - now),
      }));
      const bytes = writes.reduce((sum, { value }) => sum + value.length, 0);
      if (!(await this.#guard.run('write', () => host.store.write(writes), Math.floor(bytes / BYTES_PER_MS))).ok) break;
      stored += run.length;
    }
    return stored;
  }
}
