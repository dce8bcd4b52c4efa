import type { Hono } from 'hono';
import { createCache } from '../cache/cache.ts';
import { loadConfig } from '../config/config.ts';
import { createApp } from '../http/app.ts';
import { errorResponse, toFault } from '../http/errors.ts';
import { type Bindings, workerHost } from './host.ts';

export { EmbeddedStore } from './embedded-store.ts';

let app: Hono | undefined;

function start(env: Bindings): Hono {
  const config = loadConfig(env);
  return createApp(createCache(config, workerHost(config, env), () => {}));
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
