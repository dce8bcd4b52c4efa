import { describe, expect, test } from 'vitest';
import { send } from '../support/client.ts';
import { API_KEY, chat, gemini, HEALTH, messages, ONLY_IF_CACHED, purge, withHeaders } from './calls.ts';
import { expectError, expectSeparate, expectShared, warm } from './expectations.ts';
import { HOSTS, useStack } from './stack.ts';

const [WEB, CI] = ['token-of-the-web-app', 'token-of-the-ci-runner'];
const TEAM_KEY = 'sk-the-teams-own-key';
const shared = { 'api-key-env': 'TEAM_KEY' };
const options = {
  env: { PROXY_TOKENS: `web:${WEB}, ci:${CI}`, TEAM_KEY },
  settings: { providers: { openai: shared, anthropic: shared, gemini: shared } },
  args: ['--log', 'json'],
};
const bearer = (token) => ({ authorization: `Bearer ${token}` });

describe.each(HOSTS)('team access on the %s', (kind) => {
  const stack = useStack(kind, options);
  const seenByProvider = () => JSON.stringify(stack.provider.calls.map(({ path, headers }) => ({ path, headers })));

  function expectNoLeak() {
    for (const token of [WEB, CI]) expect(seenByProvider() + stack.host.output()).not.toContain(token);
    expect(stack.host.output()).not.toContain(TEAM_KEY);
  }

  test.each([
    ['Authorization', chat, (call, token) => withHeaders(call, bearer(token))],
    ['x-api-key', messages, (call, token) => withHeaders(call, { 'x-api-key': token })],
    ['x-goog-api-key', gemini, (call, token) => withHeaders(call, { 'x-goog-api-key': token })],
    ['?key=', gemini, ({ path, body }, token) => ({ path: `${path}?key=${token}`, body })],
  ])("a token in %s is swapped for the team's key, and the team shares one cache", async (_name, make, signed) => {
    const call = make();
    await expectShared(stack, signed(call, WEB), signed(call, CI));
    expect(seenByProvider()).toContain(TEAM_KEY);
    expectNoLeak();
  });

  test('a bypassed call has its token swapped too', async () => {
    expect((await send(stack.host, { path: '/openai/v1/models' }, bearer(WEB))).cache).toBe('BYPASS');
    expect(stack.provider.calls[0].headers).toMatchObject(bearer(TEAM_KEY));
    expectNoLeak();
  });

  test("X-Proxy-Token admits a caller's own key, which has a cache of its own", async () => {
    const call = withHeaders(chat(), { 'x-proxy-token': WEB });
    await expectSeparate(stack, call, withHeaders(call, bearer('sk-another')), { ...call, headers: bearer(WEB) });
    expect(stack.provider.calls[0].headers).toMatchObject(bearer(API_KEY));
    const another = chat();
    await expectShared(
      stack,
      withHeaders(another, { 'x-proxy-token': WEB }),
      withHeaders(another, { 'x-proxy-token': CI }),
    );
    expectNoLeak();
  });

  test('a token in both places never goes upstream', async () => {
    expect((await send(stack.host, chat(), { ...bearer(WEB), 'x-proxy-token': CI })).status).toBe(200);
    expectNoLeak();
  });

  test('a token as the key for a provider without api-key-env is refused, not sent', async () => {
    const reply = await send(stack.host, chat({}, '/deepseek'), bearer(WEB));
    expect(expectError(reply, expect.toBeOneOf([400, 401, 403]))).toMatch(/api-key-env|X-Proxy-Token/);
    expect(stack.provider.calls).toEqual([]);
  });

  test.each([
    ['no credential', { authorization: undefined }],
    ['only a provider key', {}],
    ["only the team's key", bearer(TEAM_KEY)],
    ['a wrong token', { 'x-proxy-token': `${WEB}x` }],
    ['an empty token', { 'x-proxy-token': '' }],
    ["a token's name", bearer('web')],
  ])('a request with %s is a 401, even when its answer is cached', async (_name, headers) => {
    const call = chat();
    await warm(stack.host, withHeaders(call, { 'x-proxy-token': WEB }));
    await warm(stack.host, withHeaders(call, bearer(WEB)));
    for (const refused of [call, withHeaders(call, ONLY_IF_CACHED), { path: '/openai/v1/models' }]) {
      const reply = await send(stack.host, refused, headers);
      expectError(reply, 401);
      expect(reply.key).toBeUndefined();
    }
    expect(stack.provider.calls).toHaveLength(2);
  });

  test('/healthz needs no token, and a proxy token is no admin token', async () => {
    expect((await send(stack.host, HEALTH)).status).toBe(200);
    expectError(await send(stack.host, purge({ all: true }), bearer(WEB)), 401);
  });
});
