import type { Bytes } from '../../bytes.ts';
import type { Write } from '../store.ts';

/** A way to reach Redis: TCP or Upstash's REST API. A Redis error is thrown with its own text. */
export interface Transport {
  /** Runs a command whose reply is one string. */
  bytes(command: string[]): Promise<Bytes>;
  /** Runs a command whose reply holds only text and numbers. */
  text(command: string[]): Promise<unknown>;
  set(writes: readonly Write[]): Promise<void>;
}
