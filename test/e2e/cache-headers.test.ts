import { describe, expect, test } from 'vitest';
import { send } from '../support/client.ts';
import { chat, ONLY_IF_CACHED, withHeaders } from './calls.ts';
import {
  detailOf,
  expectBypassed,
  expectError,
  expectSeparate,
  expectStored,
  statusOf,
  untilCached,
  warm,
} from './expectations.ts';
import { HOSTS, useStack } from './stack.ts';

describe.each(HOSTS)('cache headers on the %s', (kind) => {
  const stack = useStack(kind);
  const ask = (call, control) => send(stack.host, call, { 'cache-control': control });

  test("a miss has the provider's headers, and a hit has none of the account's", async () => {
    const account = { 'x-ratelimit-remaining-requests': '9', 'openai-organization': 'org-1', 'x-unheard-of': '1' };
    stack.provider.next({ headers: { ...account, 'set-cookie': 'session=1' } });
    const call = chat();
    const miss = await warm(stack.host, call);
    const hit = await send(stack.host, call);

    expect(miss.headers).toMatchObject({ ...account, 'x-request-id': expect.stringMatching(/^req_/) });
    expect(miss.headers['cache-status']).toMatch(/^reprise;.*fwd=/);
    expect(miss.headers).not.toHaveProperty('age');
    for (const name of [...Object.keys(account), 'set-cookie']) expect(hit.headers).not.toHaveProperty(name);
    expect(hit.headers).toMatchObject({ 'x-cache-key': miss.key, age: expect.stringMatching(/^\d+$/) });
    expect(hit.headers['cache-status']).toMatch(/^reprise; ?hit/);
    expect(detailOf(hit)).toBe('memory');
  });

  test('they never reach the provider', async () => {
    const ours = { 'x-cache-ttl': '60', 'x-cache-namespace': 'n', 'x-cache-tags': 'a,b', 'x-cache-sample': '1' };
    await ask(withHeaders(chat(), ours), 'no-cache');
    await ask(withHeaders(chat(), ours), 'no-store');
    const names = stack.provider.calls.flatMap(({ headers }) => Object.keys(headers));
    expect(stack.provider.calls).toHaveLength(2);
    expect(names.filter((name) => /^x-cache-|^cache-control$/.test(name))).toEqual([]);
  });

  test.each(['no-store', 'No-Store', 'max-age=60, no-store'])('%s neither reads nor writes', async (control) => {
    const call = chat();
    await expectBypassed(stack, withHeaders(call, { 'cache-control': control }));
    const [miss] = await expectStored(stack, call);
    expect((await ask(call, control)).text).not.toBe(miss.text);
    expect((await send(stack.host, call)).text).toBe(miss.text);
  });

  test.each(['no-cache', 'max-age=0'])('%s asks the provider and replaces the entry', async (control) => {
    const call = chat();
    const old = await warm(stack.host, call);
    const fresh = await ask(call, control);
    expect(fresh.cache).toBe('MISS');
    expect(fresh.text).not.toBe(old.text);
    expect(await send(stack.host, call)).toMatchObject({ cache: 'HIT', text: fresh.text });
  });

  test('no-cache beside Accept: text/event-stream is ignored', () =>
    expectStored(
      stack,
      withHeaders(chat({ stream: true }), { 'cache-control': 'no-cache', accept: 'text/event-stream' }),
    ));

  test('Age rises, max-age refuses an older entry, and X-Cache-TTL ends one', async () => {
    const [call, brief] = [chat(), chat()];
    await warm(stack.host, withHeaders(brief, { 'x-cache-ttl': '2' }));
    await warm(stack.host, call);
    await expect.poll(async () => Number((await send(stack.host, call)).headers.age)).toBeGreaterThanOrEqual(2);
    expect((await ask(call, 'max-age=600')).cache).toBe('HIT');
    expect((await ask(call, 'max-age=1')).cache).toBe('MISS');
    expect(await statusOf(stack.host, brief)).toBe('MISS');
  });

  test('only-if-cached gives a 404 cache_miss, and never calls the provider', async () => {
    const call = chat();
    const refused = await send(stack.host, call, ONLY_IF_CACHED);
    expectError(refused, 404, 'cache_miss');
    expect(refused.cache).toBe('MISS');
    expect(stack.provider.calls).toEqual([]);
    const miss = await send(stack.host, call);
    expect((await untilCached(stack.host, call)).text).toBe(miss.text);
  });

  test.each(['x-cache-namespace', 'x-cache-sample'])('each %s has an answer of its own', async (name) => {
    const call = chat();
    await expectSeparate(stack, call, withHeaders(call, { [name]: '1' }), withHeaders(call, { [name]: '2' }));
  });

  test.each([
    ['X-Cache-TTL', 'soon'],
    ['X-Cache-TTL', '-5'],
    ['X-Cache-TTL', '60s'],
    ['X-Cache-Sample', 'first'],
    ['X-Cache-Sample', '1.5'],
    ['X-Cache-Namespace', 'n'.repeat(5_000)],
    ['X-Cache-Tags', 't'.repeat(5_000)],
  ])('a malformed %s is a 400 that names it (%#)', async (name, value) => {
    const message = expectError(await send(stack.host, chat(), { [name]: value }), 400);
    expect(message.toLowerCase()).toContain(name.toLowerCase());
    expect(stack.provider.calls).toEqual([]);
  });
});
