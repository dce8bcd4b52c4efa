import { crc32 } from 'node:zlib';
import type { Host } from '../host.ts';
import { MB } from '../limits.ts';
import type { Store } from '../store/store.ts';
import type { Network } from '../upstream/forward.ts';
import { proxyFor } from './direct.ts';
import { fingerprint } from './fingerprint.ts';
import { nextTurn } from './turns.ts';

/** Bun would cut off a provider that is silent for five minutes, and a reasoning model can be. */
const MAX_SILENCE_MS = 60 * 60_000;

export const bunNetwork: Network = {
  async fetch(url, init) {
    (init as BunFetchRequestInit).timeout = MAX_SILENCE_MS;
    (init as BunFetchRequestInit).proxy = proxyFor(url);
    // Bun would send these again if a reused connection broke, though the first may have been carried out.
    if (init.method === 'PUT' || init.method === 'DELETE') init.keepalive = false;
    const response = await fetch(url, init);
    // Replies go on in step too: see `inStep`.
    await nextTurn();
    return response;
  },
  decodes: ['gzip', 'x-gzip', 'br', 'deflate', 'zstd'],
};

export interface BunHost extends Host {
  /** Resolves when no background work is left. */
  idle(): Promise<void>;
}

export function bunHost(store: Store, log: Host['log']): BunHost {
  let pending = 0;
  let onIdle: (() => void) | undefined;
  const finished = () => {
    if (--pending === 0) onIdle?.();
  };
  return {
    store,
    sha256: (data) => Bun.SHA256.hash(data, 'hex'),
    fingerprint,
    crc32,
    ...bunNetwork,
    now: Date.now,
    after(ms, action) {
      const timer = setTimeout(action, ms);
      return () => clearTimeout(timer);
    },
    nextTurn,
    waitUntil(work) {
      pending++;
      work.then(finished);
    },
    idle: () =>
      new Promise((resolve) => {
        onIdle = resolve;
        if (pending === 0) resolve();
      }),
    log,
    memoryBytes: 64 * MB,
    bufferBytes: 512 * MB,
  };
}
