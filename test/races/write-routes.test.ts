import { describe, expect, test } from 'vitest';
import { STORES, useDeployment } from './deployment.ts';

const routes = [
  { methods: ['GET'], path: '/products*', tags: ['products'] },
  { methods: ['PUT'], path: '/products*', purges: ['products'] },
];

describe.each(STORES)('a write route on %s', (kind) => {
  const world = useDeployment(kind);
  const list = (instance) => instance.request('/shop/products');
  const update = (instance) => instance.request('/shop/products/1', { method: 'PUT', body: {} });

  async function warmPair(onWrite = (call) => call.reply({ saved: true })) {
    world.upstream.respond = (call) =>
      call.init.method === 'GET' ? call.reply({ version: call.number }) : onWrite(call);
    const pair = [0, 1].map(() => world.start({ settings: { providers: { shop: { routes } } } }));
    for (const instance of pair) {
      expect((await list(instance)).json).toEqual({ version: 1 });
      await world.quiet();
    }
    return pair;
  }

  test('answers only once its purge is durable', async () => {
    const [a] = await warmPair();
    const purge = a.link.holdCall('purge');
    let answered = false;
    const write = update(a).then(() => {
      answered = true;
    });
    await purge.reached;
    await world.quiet();
    expect(answered).toBe(false);
    purge.open();
    await write;
    expect((await list(a)).cache).toBe('MISS');
  });

  test('whose purge fails is delivered, stops its tags being served, and is purged in the end', async () => {
    const [a, b] = await warmPair();
    a.link.state = 'cut';
    expect((await update(a)).json).toEqual({ saved: true });
    expect(await list(a)).toMatchObject({ cache: 'BYPASS', detail: 'purge-pending' });
    await world.advance(20_000);
    expect((await list(a)).detail).toBe('purge-pending');

    a.link.state = 'up';
    await world.advance(2000);
    expect((await list(b)).cache).toBe('MISS');
    await world.quiet();
    expect((await list(a)).cache).toBe('HIT');
  });

  test.each([
    ['breaks off', (call) => call.fail(), 502],
    ['times out at a gateway', (call) => call.reply({}, 504), 504],
  ])('that %s may land late, so it is purged again', async (_name, onWrite, status) => {
    const [a, b] = await warmPair(onWrite);
    expect((await update(a)).status).toBe(status);
    expect((await list(a)).detail).toBe('purge-pending');
    await world.advance(1000);
    const between = await list(b);
    expect(between.cache).toBe('MISS');
    await world.advance(6000);
    expect((await list(b)).json).not.toEqual(between.json);
    await world.quiet();
    expect((await list(a)).cache).toBe('HIT');
  });

  test('leaves a hit its paging headers, and no rate limit', async () => {
    const [a] = await warmPair();
    const paging = { 'x-next-page': '2', 'content-range': 'items 0-9/70', 'x-total-count': '70' };
    world.upstream.respond = (call) => call.reply([], 200, { ...paging, 'x-ratelimit-total': '5' });
    await a.request('/shop/products?page=1');
    const { cache, headers } = await a.request('/shop/products?page=1');
    expect([cache, headers.has('x-ratelimit-total')]).toEqual(['HIT', false]);
    expect(Object.fromEntries(headers)).toMatchObject(paging);
  });

  test('that the service refuses purges nothing', async () => {
    const [a] = await warmPair((call) => call.reply({}, 422));
    await update(a);
    expect((await list(a)).cache).toBe('HIT');
  });
});
