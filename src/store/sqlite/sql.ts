export type SqlValue = string | number | Uint8Array | null;

/** A synchronous SQLite connection: a Durable Object's storage, or `bun:sqlite`. */
export interface Sql {
  /** Runs one statement. A BLOB comes back as a `Uint8Array` or an `ArrayBuffer`. */
  all<Row>(statement: string, ...parameters: SqlValue[]): Row[];
  /** Runs `work` atomically, excluding other writers. With `durable`, the commit outlasts a power cut. */
  transaction<T>(work: () => T, durable?: boolean): T;
}
