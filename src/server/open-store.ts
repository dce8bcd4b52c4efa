import type { Config } from '../config/config.ts';
import type { Host } from '../host.ts';
import type { Ledger } from '../store/ledger.ts';
import { RedisLedger } from '../store/redis/redis-ledger.ts';
import { RedisStore } from '../store/redis/redis-store.ts';
import { UpstashTransport } from '../store/redis/upstash.ts';
import { SqliteLedger } from '../store/sqlite/sqlite-ledger.ts';
import { SqliteStore } from '../store/sqlite/sqlite-store.ts';
import type { Store } from '../store/store.ts';
import { bunNetwork } from './network.ts';
import type { PurgeListener } from './redis-tcp.ts';
import { openSqlite } from './sqlite-file.ts';

const CLEAN_UP_EVERY_MS = 10_000;
/** The guard stops waiting far sooner. This frees the connection to a front that never answers, as workerd does by itself. */
const ABANDON_AFTER_MS = 30_000;

export interface OpenStore {
  store: Store;
  ledger: Ledger;
  /** Present where the store can push news of purges. */
  subscribe?(listener: PurgeListener): void;
  close?(): void;
}

export async function openStore({ store: choice, ...config }: Config, dataFolder: string): Promise<OpenStore> {
  switch (choice.kind) {
    case 'upstash': {
      const fetch: Host['fetch'] = (url, init) =>
        bunNetwork.fetch(url, { ...init, signal: AbortSignal.timeout(ABANDON_AFTER_MS) });
      const transport = new UpstashTransport({ ...choice, textOnly: config.upstashTextOnly, fetch });
      return { store: new RedisStore(transport, Date.now), ledger: new RedisLedger(transport) };
    }
    case 'redis': {
      // Loaded here, as the client is a third of the start-up time.
      const { subscribeToPurges, TcpTransport } = await import('./redis-tcp.ts');
      const transport = new TcpTransport(choice.url);
      await transport.connect();
      return {
        store: new RedisStore(transport, Date.now),
        ledger: new RedisLedger(transport),
        subscribe: (listener) => subscribeToPurges(choice.url, listener),
        close: () => transport.close(),
      };
    }
    case 'sqlite': {
      const sql = openSqlite(dataFolder);
      const store = new SqliteStore(sql, Date.now, config.sqliteMaxBytes);
      cleanUp(store);
      return { store, ledger: new SqliteLedger(sql, Date.now), close: sql.close };
    }
  }
}

function cleanUp(store: SqliteStore): void {
  let isBehind = false;
  try {
    isBehind = (store.removeExpired() ?? Number.POSITIVE_INFINITY) <= Date.now();
  } catch {
    // Requests meet the same fault, and the guard reports it.
  }
  setTimeout(cleanUp, isBehind ? 0 : CLEAN_UP_EVERY_MS, store).unref();
}
