const SCHEMA_VERSION = 1;

const STATEMENTS = [
  `CREATE TABLE IF NOT EXISTS head (
     version INTEGER NOT NULL, log TEXT NOT NULL, generation INTEGER NOT NULL, floor INTEGER NOT NULL,
     records INTEGER NOT NULL, bytes INTEGER NOT NULL)`,
  // A Durable Object's rows hold 2 MB at most, so a value is split. Part 0 begins with the stamp.
  `CREATE TABLE IF NOT EXISTS entries (
     key TEXT NOT NULL, part INTEGER NOT NULL, expires_at INTEGER NOT NULL, value BLOB NOT NULL,
     PRIMARY KEY (key, part))`,
  'CREATE INDEX IF NOT EXISTS entries_by_expiry ON entries (expires_at) WHERE part = 0',
  'CREATE TABLE IF NOT EXISTS purges (target TEXT PRIMARY KEY, generation INTEGER NOT NULL) WITHOUT ROWID',
  'CREATE INDEX IF NOT EXISTS purges_by_generation ON purges (generation)',
  // Running totals, so that no bound needs a scan. 200 bytes stand for a row's key and index entries.
  ...total('entries', 'bytes', (row) => `length(${row}.value) + 200`),
  ...total('purges', 'records', () => '1'),
];

function total(table: string, column: string, amount: (row: string) => string): string[] {
  const trigger = (event: string, change: string) =>
    `CREATE TRIGGER IF NOT EXISTS ${table}_${event} AFTER ${event} ON ${table}
     BEGIN UPDATE head SET ${column} = ${column} ${change}; END`;
  return [trigger('insert', `+ (${amount('new')})`), trigger('delete', `- (${amount('old')})`)];
}

export function createSchema(sql: Sql, log: string): void {
  sql.transaction(() => {
    for (const statement of STATEMENTS) sql.all(statement);
    sql.all('INSERT INTO head SELECT ?, ?, 0, 0, 0, 0 WHERE NOT EXISTS (SELECT 1 FROM head)', SCHEMA_VERSION, log);
    const [head] = sql.all<{ version: number }>('SELECT version FROM head');
    if (head?.version !== SCHEMA_VERSION) throw new Error('it was written by a newer version of Reprise');
  });
}

export type SqlValue = string | number | Uint8Array | null;

/** A synchronous SQLite connection: a Durable Object's storage, or `bun:sqlite`. */
export interface Sql {
  /** Runs one statement. A BLOB comes back as a `Uint8Array` or an `ArrayBuffer`. */
  all<Row>(statement: string, ...parameters: SqlValue[]): Row[];
  /** Runs `work` atomically, excluding other writers. With `durable`, the commit outlasts a power cut. */
  transaction<T>(work: () => T, durable?: boolean): T;
}
