export type SqlValue = string | number | Uint8Array | null;

/**
 * `optional`: not worth a long wait for another writer. `freeing`: it makes room, and so must work on a full disk.
 * `durable`: that too, and the commit outlasts a power cut.
 */
export type Importance = 'optional' | 'freeing' | 'durable';

/** A synchronous SQLite connection: a Durable Object's storage, or `bun:sqlite`. */
export interface Sql {
  /** Runs one statement. A BLOB comes back as a `Uint8Array` or an `ArrayBuffer`. */
  all<Row>(statement: string, ...parameters: SqlValue[]): Row[];
  /** Runs `work`, which only reads, on one state of the database. No writer holds it up. */
  snapshot<T>(work: () => T): T;
  /** Runs `work` atomically, excluding other writers. It may be begun more than once. */
  transaction<T>(work: () => T, importance?: Importance): T | Promise<T>;
  /** The size of the pages that hold something. */
  usedBytes(): number;
  /** Present where deleted rows would stay readable in the files. */
  scrubSoon?(): void;
  /** Lets others have the event loop. */
  pause(): Promise<unknown>;
}
