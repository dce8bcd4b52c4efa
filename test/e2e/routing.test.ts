import { describe, expect, test } from 'vitest';
import packageJson from '../../package.json' with { type: 'json' };
import { send } from '../support/client.ts';
import { startHost } from '../support/hosts.ts';
import { freePort } from '../support/loopback.ts';
import { RESET, startProvider } from '../support/provider.ts';
import { chat, HEALTH, post } from './calls.ts';
import { expectError, expectNotStored, expectStored } from './expectations.ts';
import { HOSTS, own, useStack } from './stack.ts';

describe.each(HOSTS)('routing on the %s', (kind) => {
  const stack = useStack(kind);
  const baseUrls = () => ['/openai/v1', '/deepseek', '/anthropic', '/gemini'].map((path) => stack.host.url + path);

  test('GET / gives the name, the version and the base URLs', async () => {
    const { status, json } = await send(stack.host, { path: '/' });
    expect(status).toBe(200);
    expect(json).toMatchObject({ name: expect.stringMatching(/reprise/i), version: packageJson.version });
    for (const url of baseUrls()) expect(JSON.stringify(json)).toContain(`"${url}"`);
  });

  test("GET /healthz gives the store's state", async () => {
    expect(await send(stack.host, HEALTH)).toMatchObject({
      status: 200,
      json: { ok: true, store: { kind: 'sqlite', state: 'ok' } },
    });
  });

  test.each(['/v1', '/opneai/v1', '/constructor', '/__proto__'])(
    '%s is a 404 that lists the base URLs',
    async (base) => {
      const message = expectError(await send(stack.host, chat({}, base)), 404);
      for (const url of baseUrls()) expect(message).toContain(url);
      expect(stack.provider.calls).toEqual([]);
    },
  );

  test('a new provider needs only a base-url, and no request leaves its host or its path', async () => {
    const { provider } = stack;
    const bystander = await own(startProvider());
    const settings = { providers: { azure: { 'base-url': `${provider.url}/deployments/one/` } } };
    const host = await own(startHost(kind, { provider: bystander, settings }));
    const call = chat({}, '/azure');
    await expectStored({ host, provider }, { ...call, path: `${call.path}?api-version=2026-10-01&q=a%20b` });
    expect(provider.calls[0].path).toBe('/deployments/one/chat/completions?api-version=2026-10-01&q=a%20b');

    const other = new URL(bystander.url).host;
    const rests = [
      '../two',
      '%2e%2e/two',
      'a/../../two',
      '..%2ftwo',
      '..\\two',
      `/${other}/two`,
      `@${other}/two`,
      `http://${other}/two`,
    ];
    for (const rest of rests) await send(host, post(`/azure/${rest}`, {}), { 'x-forwarded-host': other });
    expect(bystander.calls).toEqual([]);
    for (const { path } of provider.calls) {
      expect(new URL(provider.url + decodeURIComponent(path)).pathname).toMatch(/^\/deployments\/one\//);
    }
  });

  test('a redirect is passed on, not followed', async () => {
    const location = `${stack.provider.url}/elsewhere`;
    stack.provider.always({ status: 307, headers: { location }, chunks: [] });
    const [reply] = await expectNotStored(stack, chat());
    expect(reply).toMatchObject({ status: 307, headers: { location } });
  });

  test('a provider that is not there is a 502, until it is', async () => {
    const port = await freePort();
    const stopped = await startProvider({ port });
    await stopped.stop();
    const host = await own(startHost(kind, { provider: stopped }));
    const call = chat();
    const reply = await send(host, call);
    expect(expectError(reply, 502)).toContain('openai');
    expect(reply.cache).toBe('MISS');
    expectError(await send(host, { path: '/openai/v1/models' }), 502);
    await expectStored({ host, provider: await own(startProvider({ port })) }, call);
  });

  test('a provider that drops the connection is a 502, and is not called again', async () => {
    await send(stack.host, chat());
    stack.provider.reset();
    stack.provider.next({ before: RESET });
    expectError(await send(stack.host, chat()), 502);
    expect(stack.provider.calls).toHaveLength(1);
  });
});
