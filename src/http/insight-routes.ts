import type { Hono, MiddlewareHandler } from 'hono';
import type { Insight } from '../insight/insight.ts';
import { METRICS_TYPE } from '../insight/metrics.ts';
import { dashboardFile } from './dashboard.ts';
import { explain } from './explain.ts';

export function addInsightRoutes(app: Hono, insight: Insight, admin: MiddlewareHandler): void {
  app.get('/metrics', admin, async (context) =>
    context.body(await insight.metrics(), 200, { 'content-type': METRICS_TYPE }),
  );
  app.get('/_admin/stats', admin, async (context) => context.json(await insight.stats()));
  app.post('/_admin/explain', admin, async (context) => context.json(await explain(insight.cache, context.req.raw)));
  app.get('/_admin', async (_context, next) => (await dashboardFile('index.html')) ?? next());
  app.get('/_admin/files/:name', async (context, next) => (await dashboardFile(context.req.param('name'))) ?? next());
}
