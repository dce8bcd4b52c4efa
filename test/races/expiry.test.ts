import { describe, expect, test } from 'vitest';
import { STORES, useDeployment } from './deployment.ts';

describe.each(STORES)('expiry on %s', (kind) => {
  const world = useDeployment(kind);

  test.each([
    ['ttl-minutes', { providers: { openai: { 'ttl-minutes': 1 } } }, {}],
    ['X-Cache-TTL', {}, { 'x-cache-ttl': '60' }],
    ['max-ttl-minutes', { 'max-ttl-minutes': 1 }, { 'x-cache-ttl': '99999' }],
  ])('60 s by %s: HIT at 53 s and MISS at 61 s, in memory and in the store', async (_name, settings, headers) => {
    const a = world.start({ settings });
    await a.chat('q', headers);
    await world.advance(53_000);
    const hit = await a.chat('q');
    expect([hit.detail, hit.headers.get('age')]).toEqual(['memory', '53']);
    expect((await world.start({ settings }).chat('q')).detail).toBe('store');
    await world.advance(8000);
    const only = { 'cache-control': 'only-if-cached' };
    expect((await world.start({ settings }).chat('q', only)).status).toBe(404);
    expect((await a.chat('q')).cache).toBe('MISS');
  });

  test('entries written together do not expire together', async () => {
    const a = world.start();
    const prompts = Array.from({ length: 60 }, (_, index) => `q${index}`);
    for (const prompt of prompts) await a.chat(prompt, { 'x-cache-ttl': '100' });
    await world.advance(95_000);
    const outcomes = await Promise.all(prompts.map(async (prompt) => (await a.chat(prompt)).cache));
    expect(new Set(outcomes)).toEqual(new Set(['HIT', 'MISS']));
  });

  test('max-age accepts only an entry that young', async () => {
    const a = world.start();
    await a.chat('q');
    await world.advance(30_000);
    expect((await a.chat('q', { 'cache-control': 'max-age=30' })).cache).toBe('HIT');
    expect((await a.chat('q', { 'cache-control': 'max-age=29' })).content).toBe('answer 2');
  });

  test('a 404 is remembered for 10 s', async () => {
    const a = world.start();
    world.upstream.respond = (call) => call.reply({ error: {} }, 404);
    await a.chat('q');
    await world.advance(9999);
    expect(await a.chat('q')).toMatchObject({ status: 404, cache: 'HIT' });
    await world.advance(1);
    expect(await a.chat('q')).toMatchObject({ status: 404, cache: 'MISS' });
  });
});
