import { type Bytes, concat, toBytes, toText } from '../../bytes.ts';
import { MB } from '../../limits.ts';
import { keysAmong } from '../../targets.ts';
import { readStamp, stampLine } from '../stamp.ts';
import {
  FIRST_LEASE_MS,
  type KeyQuery,
  newLogId,
  type Position,
  READ_BYTES,
  type Slot,
  type Store,
  SWEEP_STEP,
  sameInstance,
  type Write,
} from '../store.ts';
import { append, isPurged, type LogState, openLog, updateSince } from './purge-log.ts';
import { createSchema, type Sql } from './schema.ts';

const PART_BYTES = MB;
/** No stamp line is longer. */
const STAMP_BYTES = 16_384;

const asBytes = (blob: Bytes | ArrayBuffer) => (blob instanceof Uint8Array ? blob : new Uint8Array(blob));

export class SqliteStore implements Store {
  readonly #sql: Sql;
  readonly #now: () => number;
  readonly #maxBytes: number;

  constructor(sql: Sql, now: () => number, maxBytes: number) {
    this.#sql = sql;
    this.#now = now;
    this.#maxBytes = maxBytes;
    createSchema(sql, newLogId());
  }

  async read(queries: readonly KeyQuery[], known: Position) {
    return this.#sql.transaction(() => {
      const head = openLog(this.#sql, known);
      const slots: Slot[] = [];
      let size = 0;
      for (const query of queries) {
        const slot = this.#answer(query, head);
        if (slot.state === 'value') size += slot.value.length;
        if (slot.state === 'value' && size > READ_BYTES && slots.length > 0) break;
        slots.push(slot);
      }
      return { update: updateSince(this.#sql, head, known), slots };
    });
  }

  async write(writes: readonly Write[]) {
    this.#sql.transaction(() => {
      for (const write of writes) if (!this.#holdsLater(write)) this.#put(write);
      this.#makeRoom();
    });
  }

  async remove(key: string) {
    this.#delete(key);
  }

  async extendLease(key: string, owner: string, ms: number) {
    this.#sql.transaction(() => {
      const value = this.#get(key);
      if (!value || holderOf(value) !== owner) return;
      if (ms === 0) this.#delete(key);
      else this.#sql.all('UPDATE entries SET expires_at = ? WHERE key = ?', this.#now() + ms, key);
    });
  }

  async purge(targets: readonly string[], known: Position, retainMs: number) {
    return this.#sql.transaction(() => {
      const head = append(this.#sql, openLog(this.#sql, known), targets, this.#now(), retainMs);
      for (const key of keysAmong(targets)) this.#delete(key);
      return updateSince(this.#sql, head, known);
    }, true);
  }

  async sweep(cursor: string | undefined, known: Position) {
    return this.#sql.transaction(() => {
      const head = openLog(this.#sql, known);
      const rows = this.#sql.all<{ key: string; start: Bytes | ArrayBuffer }>(
        'SELECT key, substr(value, 1, ?) AS start FROM entries WHERE key > ? AND part = 0 ORDER BY key LIMIT ?',
        STAMP_BYTES,
        cursor ?? '',
        SWEEP_STEP,
      );
      const dead = rows.filter(({ start }) => this.#isDead(asBytes(start), head, []));
      for (const { key } of dead) this.#delete(key);
      return { erased: dead.length, cursor: rows.length < SWEEP_STEP ? undefined : rows.at(-1)?.key };
    });
  }

  /** Deletes one step's worth of expired entries. Returns when the next one expires, if there is any. */
  removeExpired(): number | undefined {
    const soonest = 'FROM entries INDEXED BY entries_by_expiry WHERE part = 0';
    this.#sql.all(
      `DELETE FROM entries WHERE key IN (SELECT key ${soonest} AND expires_at <= ? LIMIT ?)`,
      this.#now(),
      SWEEP_STEP,
    );
    return this.#sql.all<{ at: number | null }>(`SELECT min(expires_at) AS at ${soonest}`)[0]?.at ?? undefined;
  }

  #answer({ key, targets, owner }: KeyQuery, head: LogState): Slot {
    const stored = this.#get(key);
    const value = stored && !this.#isDead(stored, head, targets) ? stored : undefined;
    const holder = value && holderOf(value);
    if (value && !holder) return { state: 'value', value };
    if (!owner) return { state: 'absent' };
    if (holder && !sameInstance(holder, owner)) return { state: 'busy', owner: holder };
    this.#put({ key, value: toBytes(stampLine('l', { ...head, targets }) + owner), ttlMs: FIRST_LEASE_MS });
    return { state: 'leased' };
  }

  #holdsLater({ key, value }: Write): boolean {
    const start = 'SELECT substr(value, 1, ?) AS start FROM entries WHERE key = ? AND part = 0 AND expires_at > ?';
    const [row] = this.#sql.all<{ start: Bytes | ArrayBuffer }>(start, STAMP_BYTES, key, this.#now());
    const held = row && readStamp(asBytes(row.start));
    const stamp = held && held.form !== 'l' && readStamp(value)?.stamp;
    return Boolean(stamp && held.stamp.log === stamp.log && held.stamp.generation > stamp.generation);
  }

  #isDead(value: Bytes, head: LogState, readerTargets: readonly string[]): boolean {
    const stamp = readStamp(value)?.stamp;
    return stamp !== undefined && isPurged(this.#sql, head, stamp, readerTargets);
  }

  #get(key: string): Bytes | undefined {
    const parts = this.#sql
      .all<{ value: Bytes | ArrayBuffer }>(
        'SELECT value FROM entries WHERE key = ? AND expires_at > ? ORDER BY part',
        key,
        this.#now(),
      )
      .map(({ value }) => asBytes(value));
    return parts.length > 1 ? concat(parts) : parts[0];
  }

  #put({ key, value, ttlMs }: Write): void {
    this.#delete(key);
    const expiresAt = Math.ceil(this.#now() + ttlMs);
    for (let part = 0; part * PART_BYTES < value.length; part++) {
      const bytes = value.subarray(part * PART_BYTES, (part + 1) * PART_BYTES);
      this.#sql.all('INSERT INTO entries VALUES (?, ?, ?, ?)', key, part, expiresAt, bytes);
    }
  }

  #delete(key: string): void {
    this.#sql.all('DELETE FROM entries WHERE key = ?', key);
  }

  /** Evicts in the order of writing. By expiry, a full store would give up its leases and newest short entries first. */
  #makeRoom(): void {
    const isOver = () => this.#sql.all('SELECT 1 FROM head WHERE bytes > ?', this.#maxBytes).length > 0;
    while (isOver()) {
      const [oldest] = this.#sql.all<{ key: string }>('SELECT key FROM entries ORDER BY rowid LIMIT 1');
      if (!oldest) return;
      this.#delete(oldest.key);
    }
  }
}

function holderOf(value: Bytes): string | undefined {
  const first = readStamp(value);
  const holder = first?.form === 'l' ? toText(value.subarray(first.rest)) : '';
  return /^[a-z\d-]+$/i.test(holder) ? holder : undefined;
}
