import type { Call } from '../call.ts';
import type { Report } from '../events.ts';
import type { Host } from '../host.ts';
import { decodeEntry, type Entry, type EntryHeader } from '../store/entry.ts';
import type { Guard } from '../store/guard.ts';
import { Memory } from '../store/memory.ts';
import type { Position, Slot } from '../store/store.ts';
import { target } from '../store/targets.ts';
import type { Ask } from './ask.ts';
import type { Mirror, Proof } from './mirror.ts';
import type { Purges } from './purges.ts';
import type { Read, Reads } from './reads.ts';
import type { Writes } from './writes.ts';

/** An entry, with what is known of its validity. */
export interface Kept extends Proof {
  entry: Entry;
}

/** What the store has under a key. Empty if the store failed. */
export interface Finding {
  kept?: Kept;
  /** The head of the purge log, read before any provider call: what a new entry is stamped with. */
  position?: Position;
  leased?: boolean;
  /** The owner of another instance's lease. */
  busy?: string;
  /** A live entry is there, which this request will not accept. */
  outdated?: boolean;
  /** An entry of a newer format is there, and must be left alone. */
  foreign?: boolean;
}

interface Parts {
  host: Host;
  guard: Guard;
  mirror: Mirror;
  reads: Reads;
  writes: Writes;
  purges: Purges;
  report: Report;
}

/** Whether an entry is young enough for a call. Purges are a separate question. */
export function suits({ createdAt, expiresAt }: EntryHeader, { directives, startedAt }: Call): boolean {
  if (directives.refresh || startedAt >= expiresAt) return false;
  return directives.maxAgeMs === undefined || startedAt - createdAt <= directives.maxAgeMs;
}

/** Memory in front of the store. */
export class Tiers {
  readonly #parts: Parts;
  readonly #memory: Memory<Kept>;

  constructor(parts: Parts, memoryBytes: number) {
    this.#parts = parts;
    this.#memory = new Memory(memoryBytes, () => parts.report({ type: 'eviction' }));
  }

  /** A candidate from memory. It may be served only if `isCurrent`. */
  recall(key: string, call: Call): Kept | undefined {
    const kept = this.#memory.get(key);
    if (kept && call.startedAt >= kept.entry.header.expiresAt) this.#memory.delete(key);
    return kept && suits(kept.entry.header, call) ? kept : undefined;
  }

  isTrusted(call: Call): boolean {
    return this.#parts.mirror.isTrusted(call.startedAt, this.#parts.host.now());
  }

  /** Whether no purge stands between a proof and this request. Meaningful only while `isTrusted`. */
  isCurrent(proof: Proof, ask: Ask): boolean {
    return this.#parts.mirror.admits(proof, ask.targets) && !this.#parts.purges.owesAny(proof.checked);
  }

  /** Asks the store, one finding per key. With `owner`, takes the lease of each key that has no live entry. */
  async find(keys: readonly string[], ask: Ask, owner?: string): Promise<Finding[]> {
    const findings: Finding[] = keys.map(() => ({}));
    const reads = keys.map((key, index): Read => {
      const receive: Read['receive'] = (slot, position) => {
        findings[index] = this.#examine(key, slot, position, ask);
      };
      return { key, targets: ask.targets, owner, receive };
    });
    await this.#parts.reads.read(reads);
    return findings;
  }

  /**
   * Puts new entries in memory at once, and then in the store. They share one stamp.
   * @param replaced the keys that had a live entry, of which other instances may hold copies.
   * @returns whether the store has them all.
   */
  async keep(entries: readonly Entry[], replaced: readonly string[]): Promise<boolean> {
    const { writes, mirror, purges, report } = this.#parts;
    const stamp = entries[0]?.stamp;
    if (!stamp) return true;
    // Such a write would be dead on arrival. Sending it could only displace a good entry.
    if (mirror.knowsPurged(stamp)) {
      report({ type: 'late-write' });
      return false;
    }
    for (const entry of entries) this.#remember(entry, stamp.generation, stamp.targets, !entry.header.vector);

    const stored = await writes.write(entries);
    if (stored < entries.length) report({ type: 'write-skipped', entries: entries.length - stored });
    if (stored > 0 && replaced.length > 0) await purges.record(replaced.map(target.copies));
    return stored === entries.length;
  }

  #examine(key: string, slot: Slot, position: Position, ask: Ask): Finding {
    const { host, guard, purges, report } = this.#parts;
    if (slot.state === 'absent') return { position };
    if (slot.state === 'leased') return { position, leased: true };
    if (slot.state === 'busy') return { position, busy: slot.owner };

    const entry = decodeEntry(key, slot.value, host.crc32);
    if (entry === 'newer') return { position, foreign: true };
    if (entry === 'damaged') {
      report({ type: 'damaged-entry' });
      host.waitUntil(guard.run('read', () => host.store.remove(key)));
      return { position };
    }
    if (ask.call.startedAt >= entry.header.expiresAt) return { position };
    if (!suits(entry.header, ask.call) || purges.owesAny(entry.stamp.targets)) return { position, outdated: true };
    const own = entry.stamp.targets;
    const checked = own.concat(ask.targets.filter((name) => !own.includes(name)));
    return { position, kept: this.#remember(entry, position.generation, checked) };
  }

  #remember(entry: Entry, since: number, checked: readonly string[], onTrial = false): Kept {
    const { key } = entry.header;
    const kept = { entry, stamp: entry.stamp, since, checked: [...checked, target.copies(key)] };
    // The proof travels with the entry, so a purge that overtook this read or fill is seen at every later use.
    if (this.#parts.mirror.admits(kept, [])) this.#memory.set(key, kept, onTrial);
    return kept;
  }
}
