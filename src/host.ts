import type { Store } from './store/store.ts';

export type Checksum = (data: string | Uint8Array, seed?: number) => number;

/** Everything the core needs from a runtime. */
export interface Host {
  store: Store;
  /** Lower-case hex. Text is hashed as UTF-8. */
  sha256(data: string | Uint8Array): string | Promise<string>;
  /** Tells inputs apart within this instance, if the host has a quicker way than `sha256`. Both read `bytes` at once. */
  fingerprint?(bytes: Uint8Array): string | Promise<string>;
  crc32: Checksum;
  fetch(url: string, init: RequestInit): Promise<Response>;
  /** The content codings that `fetch` undoes by itself. */
  decodes: readonly string[];
  /** Milliseconds since 1970. */
  now(): number;
  /** Runs `action` after `ms`. Returns a function that cancels it. */
  after(ms: number, action: () => void): () => void;
  /** Resolves once the requests that have already arrived have had their turn. */
  nextTurn(): Promise<void>;
  /** While one lookup is under way, how long the next waits for others to share its round trip. Absent: one turn. */
  gatherMs?: number;
  /** The writes of one turn go to the store together. Not over REST, where only a single write travels as raw bytes. */
  gathersWrites?: boolean;
  /** Keeps the instance alive for work that outlasts its response. `work` must not reject. */
  waitUntil(work: Promise<unknown>): void;
  /** Resolves once sibling processes, which users see as the same instance, have heard of a purge. */
  announcePurge?(): Promise<void>;
  log(line: string): void;
  /** The default size of the memory tier. */
  memoryBytes: number;
  /** How much all requests together may buffer. */
  bufferBytes: number;
}
