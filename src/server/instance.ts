import { type Cache, createCache } from '../cache/cache.ts';
import type { Config } from '../config/config.ts';
import { createApp } from '../http/app.ts';
import { bunHost } from './host.ts';
import { type Listening, listen } from './listen.ts';
import { openStore } from './open-store.ts';
import { type LogFormat, notice, requestLog } from './request-log.ts';

/** Inside the 30 s that Kubernetes allows by default. */
export const DRAIN_MS = 25_000;

export interface InstanceOptions extends Listening {
  data: string;
  log: LogFormat;
}

export interface Instance {
  cache: Cache;
  port: number;
  /** Stops listening, then finishes open requests and pending writes, for `DRAIN_MS` at most. */
  drain(): Promise<void>;
}

/** One process's cache, listening. */
export async function startInstance(config: Config, options: InstanceOptions): Promise<Instance> {
  const { store, subscribe, close } = await openStore(config, options.data);
  const host = bunHost(store, notice);
  const cache = createCache(config, host, requestLog(options.log) ?? (() => {}));
  const { mirror, report } = cache;
  subscribe?.({
    purged: (generation) => generation === mirror.position.generation || mirror.distrust(),
    subscribed(subscribed) {
      // A purge may have been missed, so the log is read before memory is used again.
      mirror.distrust();
      report({ type: 'subscription', subscribed });
    },
  });
  const app = createApp(cache);
  const server = listen(options, (request) => app.fetch(request));
  return {
    cache,
    port: server.port as number,
    async drain() {
      await Promise.race([server.stop().then(host.idle), Bun.sleep(DRAIN_MS)]);
      close?.();
    },
  };
}
