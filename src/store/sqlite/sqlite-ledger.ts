import { type CounterBatch, type Ledger, MAX_SAMPLES, post, QUOTAS_ROW, type Rows, WRITER_TTL_MS } from '../ledger.ts';
import type { Sql } from './schema.ts';

const TABLES = [
  'CREATE TABLE IF NOT EXISTS counts (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID',
  'CREATE TABLE IF NOT EXISTS samples (id INTEGER PRIMARY KEY, value TEXT NOT NULL)',
  `CREATE TABLE IF NOT EXISTS writers (
     id TEXT PRIMARY KEY, sequence INTEGER NOT NULL, seen_at INTEGER NOT NULL) WITHOUT ROWID`,
];

interface Stored {
  name: string;
  value: string;
}

const toRows = (stored: Stored[]): Rows => new Map(stored.map(({ name, value }) => [name, JSON.parse(value)]));

export class SqliteLedger implements Ledger {
  readonly #sql: Sql;
  readonly #now: () => number;

  constructor(sql: Sql, now: () => number) {
    this.#sql = sql;
    this.#now = now;
    sql.transaction(() => {
      for (const table of TABLES) sql.all(table);
    });
  }

  async add(batch: CounterBatch) {
    this.#sql.transaction(() => {
      if (!this.#isNew(batch)) return;
      this.#post(batch);
      this.#keep(batch);
    });
  }

  async rows() {
    return toRows(this.#sql.all<Stored>('SELECT name, value FROM counts'));
  }

  async samples() {
    return this.#sql.all<Stored>('SELECT value FROM samples ORDER BY id').map(({ value }) => value);
  }

  #isNew({ writer, sequence }: CounterBatch): boolean {
    const sql = this.#sql;
    const [last] = sql.all<{ sequence: number }>('SELECT sequence FROM writers WHERE id = ?', writer);
    if (last && last.sequence >= sequence) return false;
    if (!last) sql.all('DELETE FROM writers WHERE seen_at < ?', this.#now() - WRITER_TTL_MS);
    sql.all('REPLACE INTO writers VALUES (?, ?, ?)', writer, sequence, this.#now());
    return true;
  }

  #post({ deltas }: CounterBatch): void {
    const names = deltas.flatMap(({ row, place }) => (place ? [row, place.otherwise, QUOTAS_ROW] : [row]));
    const select = 'SELECT name, value FROM counts WHERE name IN (SELECT value FROM json_each(?))';
    const stored = this.#sql.all<Stored>(select, JSON.stringify(names));
    const before = new Map(stored.map(({ name, value }) => [name, value]));
    const rows = toRows(stored);
    for (const delta of deltas) post(rows, delta);
    for (const [name, counts] of rows) {
      const value = JSON.stringify(counts);
      // A Durable Object is billed by the row written.
      if (value !== before.get(name)) this.#sql.all('REPLACE INTO counts VALUES (?, ?)', name, value);
    }
  }

  #keep({ samples }: CounterBatch): void {
    if (samples.length === 0) return;
    for (const sample of samples) this.#sql.all('INSERT INTO samples (value) VALUES (?)', sample);
    this.#sql.all('DELETE FROM samples WHERE id <= (SELECT max(id) FROM samples) - ?', MAX_SAMPLES);
  }
}
