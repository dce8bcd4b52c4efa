import type { Config } from '../config/config.ts';
import type { Environment } from '../config/environment.ts';
import { ConfigMistake } from '../config/validation.ts';
import type { Debts } from '../host.ts';
import type { Ledger } from '../store/ledger.ts';
import { RedisLedger } from '../store/redis/redis-ledger.ts';
import { RedisStore } from '../store/redis/redis-store.ts';
import { UpstashTransport } from '../store/redis/upstash.ts';
import type { Store } from '../store/store.ts';
import type { EmbeddedStore } from './embedded-store.ts';

type Namespace = DurableObjectNamespace<EmbeddedStore>;

export interface Bindings extends Environment {
  STORE?: Namespace;
}

/** A write goes ahead after this long, whether or not its purge is on record yet. */
const NOTING_MS = 500;

export function openStore({ store, upstashTextOnly }: Config, env: Bindings): { store: Store; ledger: Ledger } {
  switch (store.kind) {
    case 'upstash': {
      const options = { ...store, textOnly: upstashTextOnly };
      const transport = new UpstashTransport({ ...options, fetch: (url, init) => fetch(url, init) });
      return { store: new RedisStore(transport, Date.now), ledger: new RedisLedger(transport) };
    }
    case 'redis':
      throw new ConfigMistake(
        'REDIS_URL is for the server only. On Workers, set UPSTASH_REDIS_REST_URL and UPSTASH_REDIS_REST_TOKEN.',
      );
    case 'sqlite':
      if (env.STORE) return { store: embeddedStore(env.STORE), ledger: embeddedLedger(env.STORE) };
      throw new ConfigMistake('The binding STORE is missing. Restore [[durable_objects.bindings]] in wrangler.toml.');
  }
}

/** A stub belongs to the request that made it, so each call makes its own. */
const stubOf = (namespace: Namespace) => namespace.getByName('store') as unknown as Store & Ledger & Debts;

export const embeddedStore = (namespace: Namespace): Store => ({
  isMetered: true,
  evicts: true,
  read: (queries, known, hints) => stubOf(namespace).read(queries, known, hints),
  write: (writes) => stubOf(namespace).write(writes),
  remove: (key) => stubOf(namespace).remove(key),
  extendLease: (key, owner, ms) => stubOf(namespace).extendLease(key, owner, ms),
  purge: (targets, known, retainMs) => stubOf(namespace).purge(targets, known, retainMs),
  list: (cursor, count) => stubOf(namespace).list(cursor, count),
  sweep: (cursor, known) => stubOf(namespace).sweep(cursor, known),
});

const embeddedLedger = (namespace: Namespace): Ledger => ({
  add: (batch) => stubOf(namespace).add(batch),
  rows: () => stubOf(namespace).rows(),
  samples: () => stubOf(namespace).samples(),
});

/** The object keeps them whichever store is in use, and pays those that their isolate has not. */
export const embeddedDebts = (namespace: Namespace): Debts => ({
  note: (id, targets) => Promise.race([stubOf(namespace).note(id, targets), scheduler.wait(NOTING_MS)]).catch(() => {}),
  settle: (id) => Promise.resolve(stubOf(namespace).settle(id)).catch(() => {}),
});
