import type { MiddlewareHandler } from 'hono';
import type { Call } from '../call.ts';
import type { Member } from '../config/environment.ts';
import { Fault } from '../fault.ts';
import { CREDENTIAL_HEADERS } from '../headers.ts';

/** Takes the same time wherever the two differ. Only the length of `offered`, which its sender knows, sets it. */
export function isSecret(offered: string, secret: string): boolean {
  let difference = offered.length ^ secret.length;
  for (let at = 0; at < offered.length; at++)
    difference |= offered.charCodeAt(at) ^ secret.charCodeAt(at % secret.length);
  return difference === 0;
}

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

/** `Bearer <key>`, `Token <key>`, or the key alone. */
const CREDENTIAL = /^(\S+\s+)?(.*)$/;

/**
 * Lets in only a caller with a proxy token, and puts the team's key wherever that token stood in for an API key.
 * The key is computed afterwards, so the whole team shares one cache.
 */
export function admit(call: Call, members: readonly Member[]): void {
  const ownerOf = (token: string) => members.filter((member) => isSecret(token, member.token))[0]?.name;
  call.member = ownerOf(CREDENTIAL.exec(call.request.headers.get('x-proxy-token') ?? '')?.[2] ?? '');

  const teamKeyFor = (credential: string): string | undefined => {
    const member = ownerOf(credential);
    if (!member) return undefined;
    call.member ??= member;
    const { name, apiKey } = call.provider;
    if (apiKey) return apiKey;
    throw new Fault(
      401,
      'no_team_key',
      `This proxy has no key for "${name}". Send your own key, with the proxy token in X-Proxy-Token, or set providers.${name}.api-key-env.`,
    );
  };
  call.headers = call.headers.filter((header) => {
    const [, scheme = '', credential = ''] = CREDENTIAL.exec(header[1]) ?? [];
    // Anywhere else the team's key might be echoed or logged, so there a token is only withheld.
    if (!CREDENTIAL_HEADERS.includes(header[0])) return !ownerOf(credential);
    const key = teamKeyFor(credential);
    if (key) header[1] = scheme + key;
    return true;
  });
  call.query = call.query.replace(/(?<=^|&)key=[^&]*/g, (pair) => {
    const key = teamKeyFor(new URLSearchParams(pair.replaceAll('+', '%2B')).get('key') ?? '');
    return key ? `key=${encodeURIComponent(key)}` : pair;
  });

  if (!call.member) {
    throw new Fault(401, 'invalid_proxy_token', 'This proxy needs a proxy token, as the API key or in X-Proxy-Token.');
  }
}
