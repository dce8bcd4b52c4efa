import { randomBytes } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { send } from '../support/client.ts';
import { API_KEY, chat, chatAnswer, MB, post, unique, withHeaders } from './calls.ts';
import {
  detailOf,
  entryKey,
  expectSameBytes,
  statusOf,
  storeHealth,
  untilCached,
  untilInRedis,
  warm,
} from './expectations.ts';
import { DEPLOYMENTS, HOSTS, NO_MEMORY, ON_REDIS, ownStack, useStack } from './stack.ts';

const speech = () => post('/openai/v1/audio/speech', { model: 'tts-1', input: unique() });

async function expectKept({ host, provider }, call) {
  await warm(host, call);
  const hit = await untilCached(host, call);
  expectSameBytes(hit.bytes, provider.calls.at(-1).reply);
  expect(detailOf(hit)).not.toBe('memory');
}

describe.each(DEPLOYMENTS)('the %s on %s', (kind, store) => {
  const stack = useStack(kind, { store, settings: NO_MEMORY });

  test('says which store it uses', async () =>
    expect(await storeHealth(stack.host)).toMatchObject({ kind: store, state: 'ok' }));

  test.each([
    ['JSON', chat],
    ['a stream', () => chat({ stream: true })],
    ['binary', speech],
  ])('gives %s back from the store as the same bytes', (_name, make) => expectKept(stack, make()));

  test('keeps a reply of nearly 8 MB that does not compress', async () => {
    stack.provider.next({ chunks: [randomBytes(7.9e6)] });
    await expectKept(stack, speech());
  });

  test('lets an entry expire', async () => {
    const call = withHeaders(chat(), { 'x-cache-ttl': '2' });
    await warm(stack.host, call);
    await expect.poll(() => statusOf(stack.host, call), { interval: 100 }).toBe('MISS');
  });

  test('still hits after kill -9 and a restart', async () => {
    const call = chat({ stream: true });
    const miss = await warm(stack.host, call);
    await stack.host.restart();
    expect(await send(stack.host, call)).toMatchObject({ cache: 'HIT', text: miss.text, key: miss.key });
  });
});

describe.each(ON_REDIS)('an entry that the %s writes through %s', (kind, store) => {
  const providers = { openai: { 'ttl-minutes': 100 }, deepseek: { 'ttl-minutes': 50.5 } };
  const stack = useStack(kind, { store, settings: { ...NO_MEMORY, 'max-ttl-minutes': 1_000, providers } });

  async function written(call) {
    const reply = await send(stack.host, call);
    await untilInRedis(stack.store.redis, reply);
    const key = entryKey(reply);
    return {
      reply,
      key,
      bytes: await stack.store.redis.bytes(key),
      seconds: (await stack.store.redis.client.pTTL(key)) / 1000,
    };
  }

  test("is raw bytes that end with the provider's, with no credential and no prompt", async () => {
    const [call, audio] = [speech(), randomBytes(50_000)];
    stack.provider.next({ chunks: [audio] });
    const { bytes } = await written(call);
    expectSameBytes(bytes.subarray(-audio.length), audio);
    expect(bytes.length).toBeLessThan(audio.length + 1_000);
    expect([bytes.includes(API_KEY), bytes.includes(call.body.input)]).toEqual([false, false]);
  });

  test.each([
    ["its provider's TTL", chat, 6_000],
    ["another provider's TTL", () => chat({}, '/deepseek'), 3_030],
    ['the TTL that it asks for', () => withHeaders(chat(), { 'x-cache-ttl': '20000' }), 20_000],
    ['no more than the longest TTL', () => withHeaders(chat(), { 'x-cache-ttl': '999999' }), 60_000],
  ])('has %s, shortened at random by up to 10%', async (_name, make, ttl) => {
    const lives = [];
    for (let count = 0; count < 12; count++) lives.push((await written(make())).seconds);
    expect(Math.max(...lives)).toBeLessThanOrEqual(ttl);
    expect(Math.min(...lives)).toBeGreaterThan(ttl * 0.9 - 10);
    expect(Math.max(...lives) - Math.min(...lives)).toBeGreaterThan(ttl * 0.01);
  });

  test('is a miss, and is left alone, once a newer version has rewritten it', async () => {
    const call = chat();
    const { key, bytes } = await written(call);
    const newer = Buffer.from(bytes.toString('latin1').replace(/^reprise\d+/, 'reprise99'), 'latin1');
    await stack.store.redis.client.set(key, newer);
    expect(await statusOf(stack.host, call)).toBe('MISS');
    await written(chat());
    expectSameBytes(await stack.store.redis.bytes(key), newer);
  });

  test('lasts at most 10 s if it is a 404', async () => {
    stack.provider.next({ status: 404, json: { error: { code: 'model_not_found' } } });
    const { seconds } = await written(withHeaders(chat(), { 'x-cache-ttl': '600' }));
    expect(seconds).toBeGreaterThan(0);
    expect(seconds).toBeLessThanOrEqual(10);
  });

  test.each([
    ['a changed byte', (bytes) => Buffer.from(bytes).fill('#', bytes.length - 30, bytes.length - 29)],
    ['its end cut off', (bytes) => bytes.subarray(0, -10)],
    ['only its stamp left', (bytes) => bytes.subarray(0, bytes.indexOf('\n') + 1)],
    ['other text in its place', () => 'not an entry'],
    ['nothing in it', () => ''],
  ])('is never served with %s, and is replaced', async (_name, damage) => {
    const call = chat();
    const { key, bytes } = await written(call);
    await untilCached(stack.host, call);
    await stack.store.redis.client.set(key, damage(bytes));
    const refetched = await send(stack.host, call);
    expect(refetched.cache).toBe('MISS');
    expectSameBytes(refetched.bytes, stack.provider.calls[1].reply);
    expect((await untilCached(stack.host, call)).text).toBe(refetched.text);
  });
});

describe.each(HOSTS)('the %s behind a REST front without the binary forms', (kind) => {
  const options = { store: 'upstash', storeOptions: { textOnly: true } };
  const stack = useStack(kind, { ...options, settings: { ...NO_MEMORY, 'upstash-text-only': true } });

  test('keeps binary replies with upstash-text-only', () => expectKept(stack, speech()));

  test('delivers whole a reply that is larger than the store takes', async () => {
    stack.provider.always({ json: chatAnswer({ content: 'x'.repeat(7.9 * MB) }) });
    expectSameBytes((await send(stack.host, chat())).bytes, stack.provider.calls[0].reply);
    stack.provider.reset();
    await expectKept(stack, chat());
  });

  test('answers without the setting too, and says that the store is unwell', async () => {
    const { host, provider } = await ownStack(kind, { ...options, settings: NO_MEMORY });
    const isUnwell = async () => {
      expectSameBytes((await send(host, speech())).bytes, provider.calls.at(-1).reply);
      return storeHealth(host);
    };
    await expect.poll(isUnwell).toMatchObject({ state: 'unwell', reason: expect.any(String) });
  });
});
