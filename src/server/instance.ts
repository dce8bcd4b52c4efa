import type { Cache } from '../cache/cache.ts';
import type { Config } from '../config/config.ts';
import { createApp } from '../http/app.ts';
import { Insight } from '../insight/insight.ts';
import { bunHost } from './host.ts';
import { type Listening, listen } from './listen.ts';
import { openStore } from './open-store.ts';
import { type LogFormat, notice, requestLog } from './request-log.ts';
import { inStep } from './turns.ts';

/** Inside the 30 s that Kubernetes allows by default. */
const DRAIN_MS = 25_000;

export interface InstanceOptions extends Listening {
  data: string;
  log: LogFormat;
}

export interface Instance {
  cache: Cache;
  port: number;
  /** Stops listening, then finishes open requests, pending writes and counts, for `DRAIN_MS` at most. */
  drain(): Promise<void>;
}

/** One process's cache, listening. */
export async function startInstance(config: Config, options: InstanceOptions): Promise<Instance> {
  const { store, ledger, subscribe, close } = await openStore(config, options.data);
  const host = bunHost(store, notice);
  host.gathersWrites = config.store.kind !== 'upstash';
  const insight = new Insight(config, host, {
    ledger,
    configFile: 'reprise.toml',
    alsoReport: requestLog(options.log),
  });
  const { cache, recorder } = insight;
  const { mirror, report } = cache;
  subscribe?.({
    purged(generation) {
      if (generation === mirror.position.generation) return;
      mirror.distrust();
      // Read now, though no request may need it: having seen the purge, this server can tell if Redis forgets it.
      void cache.reads.checkGeneration();
    },
    subscribed(subscribed) {
      // A purge may have been missed, so the log is read before memory is used again.
      mirror.distrust();
      report({ type: 'subscription', subscribed });
    },
  });
  const app = createApp(cache, insight);
  const server = listen(
    options,
    inStep((request) => app.fetch(request)),
  );
  return {
    cache,
    port: server.port as number,
    async drain() {
      recorder.stopTimer();
      const finished = server.stop().then(host.idle);
      await Promise.race([finished.then(() => recorder.flush('insist')), Bun.sleep(DRAIN_MS)]);
      close?.();
    },
  };
}
