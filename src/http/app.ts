import { Hono } from 'hono';
import { cors } from 'hono/cors';
import type { Cache } from '../cache/cache.ts';
import { Fault } from '../fault.ts';
import type { Insight } from '../insight/insight.ts';
import { VERSION } from '../version.ts';
import { requireAdmin } from './admin-access.ts';
import { baseUrls } from './base-urls.ts';
import { discard } from './discard.ts';
import { errorResponse, toFault } from './errors.ts';
import { addInsightRoutes } from './insight-routes.ts';
import { proxy } from './proxy.ts';
import { purge } from './purge.ts';

const EXPOSED_HEADERS = ['x-cache-status', 'cache-status', 'x-cache-key', 'age', 'retry-after', 'x-request-id'];

/** Without `insight` there are no metrics, statistics or dashboard. */
export function createApp(cache: Cache, insight?: Insight): Hono {
  const { config, host } = cache;
  const app = new Hono({ strict: false });
  const admin = requireAdmin(config.adminToken);

  if (config.corsOrigins.length > 0) {
    const origin = config.corsOrigins.includes('*') ? '*' : config.corsOrigins;
    const allowMethods = ['GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE'];
    app.use(cors({ origin, allowMethods, exposeHeaders: EXPOSED_HEADERS, maxAge: 600 }));
  }

  app.get('/', (context) =>
    context.json({ name: 'reprise', version: VERSION, baseUrls: baseUrls(config, context.req.url) }),
  );
  app.get('/healthz', async (context) => {
    if (!cache.mirror.isTrusted(host.now(), host.now())) await cache.reads.checkGeneration();
    // Always a 200: with its store down the proxy still answers every request.
    return context.json({ ok: true, store: { kind: config.store.kind, ...cache.guard.health } });
  });

  app.post('/_admin/purge', admin, async (context) => context.json(await purge(cache, context.req.raw)));
  if (insight) addInsightRoutes(app, insight, admin);
  app.all('/_admin/*', () => {
    throw new Fault(404, 'unknown_route', 'There is no such admin route, or it takes another method.');
  });

  app.all('*', (context) => proxy(cache, context.req.raw));
  app.onError(async (error, { req }) => {
    await discard(req.raw);
    return errorResponse(toFault(error, host.log));
  });
  return app;
}
