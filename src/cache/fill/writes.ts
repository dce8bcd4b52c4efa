import { runsWithin } from '../../bytes.ts';
import type { Report } from '../../events.ts';
import type { Host } from '../../host.ts';
import { MB } from '../../limits.ts';
import { type Entry, encodeEntry } from '../../store/entry.ts';
import type { Guard } from '../../store/guard.ts';
import { READ_BYTES, type Store } from '../../store/store.ts';
import { target } from '../../targets.ts';
import type { Mirror } from '../purge/mirror.ts';
import type { Purges } from '../purge/purges.ts';
import { Waiters } from '../waiting.ts';

/** An entry's stamp line and header, generously. */
const FRAME_BYTES = 1024;
/** A write gets a millisecond more for this many bytes. */
const BYTES_PER_MS = 1024;
/** Many long answers can end at once. Their copies for the store are made in turn, and leave room for lookups. */
const MAX_UNDER_WAY_BYTES = 2 * MB;
const MAX_WAIT_MS = 5000;
const PROBE_BYTES = 64 * 1024;

interface Parts {
  host: Host;
  store: Store;
  guard: Guard;
  mirror: Mirror;
  purges: Purges;
  report: Report;
}

/** Sends entries to the store. */
export class Writes {
  readonly #parts: Parts;
  readonly #waiters: Waiters;
  #underWayBytes = 0;
  #gathering?: { entries: Entry[]; stored: Promise<number> };

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#waiters = new Waiters(parts.host);
  }

  /**
   * @param entries of one provider call.
   * @param replaced the keys of which other instances may hold older copies.
   * @returns why the store does not have them all.
   */
  async keep(entries: readonly Entry[], replaced: readonly string[]): Promise<'purged' | 'write-failed' | undefined> {
    const { host, mirror, purges, report } = this.#parts;
    if (entries[0] && mirror.knowsPurged(entries[0].stamp)) {
      report({ type: 'late-write' });
      return 'purged';
    }
    const stored = await (host.gathersWrites ? this.#gather(entries) : this.#send(entries));
    if (stored < entries.length) report({ type: 'write-skipped', entries: entries.length - stored });
    if (stored > 0 && replaced.length > 0) await purges.record(replaced.map(target.copies));
    return stored === entries.length ? undefined : 'write-failed';
  }

  /** Tries a store that has refused writes, which would otherwise be called unwell until the next miss. */
  async probe(): Promise<void> {
    const { host, store, guard } = this.#parts;
    if (!guard.refusesWrites) return;
    const write = { key: await host.sha256('probe'), value: new Uint8Array(PROBE_BYTES), ttlMs: 1 };
    await guard.run('write', () => store.write([write]));
  }

  async #gather(entries: readonly Entry[]): Promise<number> {
    if (!this.#gathering) {
      const all: Entry[] = [];
      const stored = this.#parts.host.nextTurn().then(() => {
        this.#gathering = undefined;
        return this.#send(all);
      });
      this.#gathering = { entries: all, stored };
    }
    const before = this.#gathering.entries.push(...entries) - entries.length;
    return Math.min(entries.length, Math.max(0, (await this.#gathering.stored) - before));
  }

  /** Resolves to how many of the entries the store has taken, counting from the first. */
  async #send(entries: readonly Entry[]): Promise<number> {
    const { host, store, guard } = this.#parts;
    let stored = 0;
    // Encoded a run at a time: a batch of embeddings would not fit in a Worker twice.
    for (const run of runsWithin(READ_BYTES, entries, ({ body }) => body.length + FRAME_BYTES)) {
      while (this.#underWayBytes >= MAX_UNDER_WAY_BYTES) {
        // A writer that workerd has killed never takes its bytes off.
        if (!(await this.#waiters.wait(MAX_WAIT_MS))) this.#underWayBytes = 0;
      }
      const now = host.now();
      const writes = run.map((entry) => ({
        key: entry.header.key,
        value: encodeEntry(entry, host),
        ttlMs: Math.max(1, entry.header.expiresAt - now),
      }));
      const bytes = writes.reduce((sum, { value }) => sum + value.length, 0);
      this.#underWayBytes += bytes;
      const { ok } = await guard.run('write', () => store.write(writes), Math.floor(bytes / BYTES_PER_MS));
      this.#underWayBytes = Math.max(0, this.#underWayBytes - bytes);
      this.#waiters.wake();
      host.released?.(bytes);
      if (!ok) break;
      stored += run.length;
    }
    return stored;
  }
}
