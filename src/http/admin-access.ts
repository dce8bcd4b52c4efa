import type { MiddlewareHandler } from 'hono';
import { Fault } from '../fault.ts';
import { isSecret } from './secret.ts';

export function requireAdmin(adminToken: string | undefined): MiddlewareHandler {
  return async (context, next) => {
    if (!adminToken) throw new Fault(403, 'admin_closed', 'The admin API is closed. Set ADMIN_TOKEN to open it.');
    const offered = /^bearer\s+(.*)$/i.exec(context.req.header('authorization') ?? '')?.[1] ?? '';
    if (!isSecret(offered, adminToken)) {
      throw new Fault(401, 'invalid_admin_token', 'Send the header Authorization: Bearer <ADMIN_TOKEN>.');
    }
    await next();
    context.header('cache-control', 'no-store');
  };
}
