import { describe, expect, test } from 'vitest';
import { send } from '../support/client.ts';
import { API_KEY, chat, gemini, HEALTH, messages, ONLY_IF_CACHED, purge, withHeaders } from './calls.ts';
import { expectError, expectSeparate, expectShared, warm } from './expectations.ts';
import { HOSTS, ownStack, useStack } from './stack.ts';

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

  test('a token in the base URL admits a caller, and reaches neither the provider, the log nor the key', async () => {
    const call = chat();
    const under = (token) => ({ ...call, path: `/_t/${token}${call.path}` });
    await expectShared(stack, under(WEB), withHeaders(call, { 'x-proxy-token': CI }));
    expect(stack.provider.calls[0].path).toBe('/v1/chat/completions');
    expect(expectError(await send(stack.host, under('wrong-token')), 401)).not.toContain('wrong-token');
    expectNoLeak();
  });

  test.each([
    ['a redirect', () => ({ status: 307, headers: { location: `/moved?key=${TEAM_KEY}`, link: `<${TEAM_KEY}>` } })],
    ['an error', () => ({ status: 400, json: { error: { message: `Bad key ${TEAM_KEY}` } } })],
    [
      'an answer, a byte at a time',
      () => ({
        chunks: [
          ...JSON.stringify({ candidates: [{ content: { parts: [{ text: TEAM_KEY }] }, finishReason: 'STOP' }] }),
        ],
      }),
    ],
  ])("the team's key is in no URL, and does not come back in %s", async (_name, script) => {
    stack.provider.always(script);
    const { path, body } = gemini();
    for (const headers of [{}, {}, { 'cache-control': 'no-store' }]) {
      const reply = await send(stack.host, { path: `${path}?key=${WEB}&x=1`, body }, headers);
      expect(JSON.stringify(reply.headers) + reply.text).toContain('*'.repeat(TEAM_KEY.length));
      expect(JSON.stringify(reply.headers) + reply.text).not.toContain(TEAM_KEY);
    }
    expect(stack.provider.calls[0]).toMatchObject({
      path: expect.stringMatching(/\?x=1$/),
      headers: { 'x-goog-api-key': TEAM_KEY },
    });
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

describe.each([
  ['worker', {}, { host: 'reprise.example.workers.dev' }, 'wrangler secret put PROXY_TOKENS'],
  // The test's own calls still come over loopback.
  ['server', { args: ['--host', '0.0.0.0'] }, {}, 'export PROXY_TOKENS='],
])('a %s that others can reach', (kind, options, headers, command) => {
  test('is closed without tokens, and says how to open it', async () => {
    const { host, provider } = await ownStack(kind, options);
    for (const call of [chat(), { path: '/openai/v1/models' }])
      expect(expectError(await send(host, call, headers), 403, 'proxy_closed')).toContain(command);
    expect([(await send(host, HEALTH, headers)).status, provider.calls]).toEqual([200, []]);
  });

  test('is open with open-access', async () => {
    const { host } = await ownStack(kind, { ...options, settings: { 'open-access': true } });
    expect((await send(host, chat(), headers)).cache).toBe('MISS');
  });
});
