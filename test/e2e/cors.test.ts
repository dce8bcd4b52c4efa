import { describe, expect, test } from 'vitest';
import { send } from '../support/client.ts';
import { chat, withHeaders } from './calls.ts';
import { expectStored } from './expectations.ts';
import { HOSTS, useStack } from './stack.ts';

const [APP, STRANGER] = ['https://app.example', 'https://stranger.example'];
const ALLOW_ORIGIN = 'access-control-allow-origin';
const TOKEN = 'token-of-the-web-app';

const preflight = (origin) => ({
  method: 'OPTIONS',
  path: chat().path,
  headers: {
    origin,
    'access-control-request-method': 'POST',
    'access-control-request-headers': 'authorization,x-proxy-token',
  },
});

/** Real providers allow every origin. That must not open the proxy to them. */
const GENEROUS = { headers: { [ALLOW_ORIGIN]: '*' } };

describe.each(HOSTS)('CORS on the %s', (kind) => {
  describe('with no origins configured', () => {
    const stack = useStack(kind);

    test('is off, whatever the provider allows', async () => {
      stack.provider.always(GENEROUS);
      const replies = await expectStored(stack, withHeaders(chat(), { origin: APP }));
      replies.push(await send(stack.host, preflight(APP)));
      for (const { headers } of replies) expect(headers).not.toHaveProperty(ALLOW_ORIGIN);
    });
  });

  describe('with an origin configured', () => {
    const stack = useStack(kind, { settings: { 'cors-origins': [APP] }, env: { PROXY_TOKENS: `web:${TOKEN}` } });
    const from = (origin) => withHeaders(chat(), { origin, 'x-proxy-token': TOKEN });

    test('answers its preflight without a token or a provider call', async () => {
      const { status, headers } = await send(stack.host, preflight(APP));
      expect(status).toBeLessThan(300);
      expect(headers[ALLOW_ORIGIN]).toBe(APP);
      expect(headers['access-control-allow-headers']).toMatch(/authorization.*x-proxy-token/i);
      expect(stack.provider.calls).toEqual([]);
    });

    test('lets it read a miss, a hit and a refusal, and the cache headers', async () => {
      stack.provider.always(GENEROUS);
      const replies = await expectStored(stack, from(APP));
      replies.push(await send(stack.host, from(APP), { 'x-proxy-token': undefined }));
      for (const { headers } of replies) {
        expect(headers[ALLOW_ORIGIN]).toBe(APP);
        expect(headers['access-control-expose-headers']).toMatch(/x-cache-status|\*/i);
      }
    });

    test('allows no other origin', async () => {
      stack.provider.always(GENEROUS);
      for (const call of [preflight(STRANGER), from(STRANGER)]) {
        expect((await send(stack.host, call)).headers).not.toHaveProperty(ALLOW_ORIGIN);
      }
    });
  });
});
