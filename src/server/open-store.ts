import type { Config } from '../config/config.ts';
import type { Ledger } from '../store/ledger.ts';
import { RedisLedger } from '../store/redis/redis-ledger.ts';
import { RedisStore } from '../store/redis/redis-store.ts';
import { SqliteLedger } from '../store/sqlite/sqlite-ledger.ts';
import { SqliteStore } from '../store/sqlite/sqlite-store.ts';
import type { Store } from '../store/store.ts';
import { bunNetwork, exemptFromProxy } from './network.ts';
import type { PurgeListener } from './redis/session.ts';
import type { SqliteConnection } from './sqlite-connection.ts';
import { openSqlite } from './sqlite-file.ts';

const CLEAN_UP_EVERY_MS = 2000;

interface OpenStore {
  store: Store;
  ledger: Ledger;
  /** Present where the store can push news of purges. */
  subscribe?(listener: PurgeListener): void;
  close?(): void;
}

/** @param isShared sibling processes use the same data folder. */
export async function openStore(config: Config, dataFolder: string, isShared: boolean): Promise<OpenStore> {
  const { store: choice, sqliteMaxBytes: maxBytes } = config;
  // Each client library is loaded only if it is needed, as either is a third of the start-up time.
  switch (choice.kind) {
    case 'upstash': {
      const { UpstashTransport } = await import('../store/redis/upstash.ts');
      Object.assign(process.env, exemptFromProxy(process.env, choice.url));
      const options = { ...choice, textOnly: config.upstashTextOnly, fetch: bunNetwork.fetch, abandons: true };
      const transport = new UpstashTransport(options);
      return { store: new RedisStore(transport, Date.now), ledger: new RedisLedger(transport) };
    }
    case 'redis': {
      const { TcpTransport } = await import('./redis/tcp.ts');
      const transport = new TcpTransport(choice.url, config.storeTimeoutMs);
      await transport.connect();
      return {
        store: new RedisStore(transport, Date.now),
        ledger: new RedisLedger(transport),
        subscribe: (listener) => transport.subscribe(listener),
        close: () => transport.close(),
      };
    }
    case 'sqlite': {
      const sql = openSqlite(dataFolder, maxBytes);
      const store = new SqliteStore(sql, { now: Date.now, maxBytes, isShared });
      void cleanUp(store, sql);
      return { store, ledger: new SqliteLedger(sql), close: () => sql.close() };
    }
  }
}

async function cleanUp(store: SqliteStore, sql: SqliteConnection): Promise<void> {
  try {
    while (((await store.tidy()) ?? Number.POSITIVE_INFINITY) <= Date.now()) await sql.pause();
    await sql.shrink();
  } catch {
    // Requests meet the same fault, and the guard reports it.
  }
  setTimeout(cleanUp, CLEAN_UP_EVERY_MS, store, sql).unref();
}
