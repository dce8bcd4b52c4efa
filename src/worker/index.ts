import type { Hono } from 'hono';
import { loadConfig } from '../config/config.ts';
import { createApp } from '../http/app.ts';
import { errorResponse, toFault } from '../http/errors.ts';
import { Insight } from '../insight/insight.ts';
import { type Bindings, openStore, workerHost } from './host.ts';

export { EmbeddedStore } from './embedded-store.ts';

let app: Hono | undefined;

function start(env: Bindings): Hono {
  const config = loadConfig(env);
  const { store, ledger } = openStore(config, env);
  const insight = new Insight(config, workerHost(store), { ledger, configFile: 'wrangler.toml' });
  return createApp(insight.cache, insight);
}

export default {
  fetch(request, env) {
    try {
      app ??= start(env);
    } catch (error) {
      return errorResponse(toFault(error, console.log));
    }
    return app.fetch(request);
  },
} satisfies ExportedHandler<Bindings>;
