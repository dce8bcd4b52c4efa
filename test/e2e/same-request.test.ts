// Requests that mean the same share an entry.
import { describe, expect, test } from 'vitest';
import { send } from '../support/client.ts';
import { startHost } from '../support/hosts.ts';
import { chat, MODEL, said, unique, withFields, withHeaders, withText } from './calls.ts';
import { expectShared } from './expectations.ts';
import { HOSTS, own, ownStack, useStack } from './stack.ts';

const settings = {
  providers: {
    openai: { 'exclude-fields': ['request_id', 'created_at', 'messages.*.id'], 'exclude-headers': ['X-Build'] },
    deepseek: { 'exclude-fields': ['trace_id'] },
  },
};

describe.each(HOSTS)('the same request on the %s', (kind) => {
  const stack = useStack(kind, { settings });

  test('with its keys shuffled, pretty-printed with CRLF, and with escapes', async () => {
    const content = `${unique()} é`;
    const call = chat({ messages: said(content), temperature: 1 });
    const shuffled = { temperature: 1, messages: [{ content, role: 'user' }], model: MODEL };
    const body = JSON.stringify(shuffled, null, 2)
      .replaceAll('\n', '\r\n')
      .replace('é', '\\u00e9')
      .replace(': 1', ': 1.0');
    await expectShared(stack, { ...call, body }, call);
    expect(stack.provider.calls[0].bytes.toString()).toBe(body);
  });

  test.each([
    ['an excluded field', { request_id: 'one' }, { request_id: 'two' }],
    ['an excluded field left out', { request_id: 'one' }, {}],
    ['a nested excluded field', { extra: { keep: 1, created_at: 1 } }, { extra: { keep: 1, created_at: 2 } }],
    ['an object that stripping leaves empty', { extra: { request_id: 'one' } }, {}],
    ['stream: false', { stream: false }, {}],
    ['the built-in exclusions', { user: 'a', safety_identifier: 'b', metadata: { c: 'd' }, prompt_cache_key: 'e' }, {}],
  ])('differing in %s', async (_name, first, second) => {
    const call = chat();
    await expectShared(stack, withFields(call, first), withFields(call, second));
    expect(stack.provider.calls[0].json).toMatchObject(first);
  });

  test('differing at an excluded path inside the messages', async () => {
    const content = unique();
    const withId = (id) => chat({ messages: [{ role: 'user', content, id }] });
    await expectShared(stack, withId('one'), withId('two'));
  });

  test('differing in an excluded nanosecond timestamp', async () => {
    const call = chat();
    const at = (time) => withText(call, `"created_at":${time}`);
    await expectShared(stack, at('1798881867000000001'), at('1798881867000000777'));
  });

  test("differing in a field on that provider's own list", async () => {
    const call = chat({}, '/deepseek');
    await expectShared(stack, withFields(call, { trace_id: 'one' }), withFields(call, { trace_id: 'two' }));
  });

  test('differing in headers that do not steer the answer', async () => {
    const call = chat();
    const noise = {
      'user-agent': 'OpenAI/JS 7',
      'x-stainless-retry-count': '1',
      'x-request-id': 'one',
      'x-correlation-id': 'one',
      'x-forwarded-for': '127.0.0.1',
      'idempotency-key': 'one',
      'postman-token': 'one',
      'sec-fetch-mode': 'cors',
      'accept-language': 'fr',
      'content-type': 'Application/JSON; charset=utf-8',
      'x-build': '17',
      'x-cache-tags': 'not-in-the-key',
      traceparent: '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01',
      accept: '*/*',
      cookie: 'session=1',
    };
    await expectShared(stack, withHeaders(call, noise), call);
    expect(stack.provider.calls[0].headers).not.toHaveProperty('cookie');
  });

  test('with its query in another order', async () => {
    const call = chat();
    await expectShared(stack, { ...call, path: `${call.path}?b=2&a=1` }, { ...call, path: `${call.path}?a=1&b=2` });
    expect(stack.provider.calls[0].path).toBe('/v1/chat/completions?b=2&a=1');
  });
});

test('a request has the same key on both hosts, and after a restart', async () => {
  const { provider, host: worker } = await ownStack('worker');
  const server = await own(startHost('server', { provider }));
  const call = withText(chat({ messages: said('Ключ 🔑') }), '"seed":9007199254740993');
  const keys = () => Promise.all([worker, server].map(async (host) => (await send(host, call)).key));
  const before = await keys();
  await Promise.all([worker.restart(), server.restart()]);
  expect(before[0]).toMatch(/^[\w-]{43,}$/);
  expect([...before, ...(await keys())]).toEqual(Array(4).fill(before[0]));
});
