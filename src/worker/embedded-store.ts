import { DurableObject } from 'cloudflare:workers';
import { loadConfig } from '../config/config.ts';
import type { Environment } from '../config/environment.ts';
import type { CounterBatch, Ledger } from '../store/ledger.ts';
import type { Sql } from '../store/sqlite/schema.ts';
import { SqliteLedger } from '../store/sqlite/sqlite-ledger.ts';
import { SqliteStore } from '../store/sqlite/sqlite-store.ts';
import type { KeyQuery, Position, Store, Write } from '../store/store.ts';

/** Each alarm is billed as a request, so expired entries are left to gather this long. They are never served. */
const CLEAN_UP_EVERY_MS = 10_000;

function durableSql(storage: DurableObjectStorage): Sql {
  return {
    all: <Row>(statement: string, ...parameters: unknown[]) =>
      storage.sql.exec(statement, ...parameters).toArray() as Row[],
    // Cloudflare holds back every reply until the writes before it are durable.
    transaction: (work) => storage.transactionSync(work),
  };
}

/** The default store: SQLite in one Durable Object, which every isolate reaches by RPC. */
export class EmbeddedStore extends DurableObject<Environment> implements Store, Ledger {
  readonly #store: SqliteStore;
  readonly #ledger: SqliteLedger;
  /** Unknown after a restart, when the next write asks for the alarm again. */
  #alarmAt = Number.POSITIVE_INFINITY;

  constructor(state: DurableObjectState, env: Environment) {
    super(state, env);
    this.#store = new SqliteStore(durableSql(state.storage), Date.now, loadConfig(env).sqliteMaxBytes);
    this.#ledger = new SqliteLedger(durableSql(state.storage), Date.now);
  }

  read(queries: readonly KeyQuery[], known: Position) {
    return this.#store.read(queries, known);
  }

  async write(writes: readonly Write[]) {
    await this.#store.write(writes);
    await this.#cleanUpBy(Date.now() + Math.min(...writes.map(({ ttlMs }) => ttlMs)) + CLEAN_UP_EVERY_MS);
  }

  remove(key: string) {
    return this.#store.remove(key);
  }

  extendLease(key: string, owner: string, ms: number) {
    return this.#store.extendLease(key, owner, ms);
  }

  purge(targets: readonly string[], known: Position, retainMs: number) {
    return this.#store.purge(targets, known, retainMs);
  }

  sweep(cursor: string | undefined, known: Position) {
    return this.#store.sweep(cursor, known);
  }

  add(batch: CounterBatch) {
    return this.#ledger.add(batch);
  }

  rows() {
    return this.#ledger.rows();
  }

  samples() {
    return this.#ledger.samples();
  }

  override async alarm() {
    this.#alarmAt = Number.POSITIVE_INFINITY;
    const next = this.#store.removeExpired();
    if (next !== undefined) await this.#cleanUpBy(next <= Date.now() ? Date.now() : next + CLEAN_UP_EVERY_MS);
  }

  async #cleanUpBy(time: number): Promise<void> {
    if (time >= this.#alarmAt) return;
    this.#alarmAt = time;
    const set = await this.ctx.storage.getAlarm();
    if (set === null || time < set) await this.ctx.storage.setAlarm(time);
  }
}

/** A stub belongs to the request that made it, so each call makes its own. */
export function embeddedStore(namespace: DurableObjectNamespace<EmbeddedStore>): Store {
  const stub = () => namespace.getByName('store') as unknown as Store;
  return {
    read: (queries, known) => stub().read(queries, known),
    write: (writes) => stub().write(writes),
    remove: (key) => stub().remove(key),
    extendLease: (key, owner, ms) => stub().extendLease(key, owner, ms),
    purge: (targets, known, retainMs) => stub().purge(targets, known, retainMs),
    sweep: (cursor, known) => stub().sweep(cursor, known),
  };
}

export function embeddedLedger(namespace: DurableObjectNamespace<EmbeddedStore>): Ledger {
  const stub = () => namespace.getByName('store') as unknown as Ledger;
  return { add: (batch) => stub().add(batch), rows: () => stub().rows(), samples: () => stub().samples() };
}
