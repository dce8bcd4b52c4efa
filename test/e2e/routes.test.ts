// Routes: caching for any JSON service.
import { describe, expect, test } from 'vitest';
import { begin, send } from '../support/client.ts';
import { Gate } from '../support/gate.ts';
import { RESET } from '../support/provider.ts';
import { post, unique, withHeaders } from './calls.ts';
import {
  expectBypassed,
  expectNotStored,
  expectSeparate,
  expectShared,
  expectStored,
  statusOf,
  untilCachingResumes,
  untilInRedis,
  warm,
} from './expectations.ts';
import { HOSTS, ownPair, ownStack, useStack } from './stack.ts';

const routes = [
  { methods: ['GET'], path: '/products*', tags: ['products'] },
  { methods: ['POST', 'PUT', 'PATCH', 'DELETE'], path: '/products*', purges: ['products'] },
  { methods: ['GET'], path: '/brands*' },
  { methods: ['POST'], path: '/clean/address' },
  { methods: ['GET'], path: '/lookup', success: { field: 'status', values: ['OK', 'ZERO_RESULTS'] } },
];
const settings = { providers: { shop: { routes } } };
const get = (path = '/products') => ({ path: `/shop${path}?id=${unique('id')}` });
const write = (method = 'PUT') => ({ method, path: '/shop/products/1', body: { price: 5 } });

describe.each(HOSTS)('routes on the %s', (kind) => {
  const stack = useStack(kind, { settings });

  test('a GET is cached, by its query in any order', async () => {
    const { path } = get('/products/search');
    await expectShared(stack, { path: `${path}&a=1&b=2` }, { path: `${path}&b=2&a=1` });
    await expectSeparate(stack, { path: `${path}&a=2&b=1` }, { path: `${path}&a=1&a=2` }, { path: `${path}&a=2&a=1` });
  });

  test('a POST of a top-level array is cached', async () => {
    stack.provider.always((call) => ({ json: call.json.map((source) => ({ source })) }));
    const [one, two] = [unique(), unique()];
    await expectSeparate(stack, post('/shop/clean/address', [one, two]), post('/shop/clean/address', [two, one]));
  });

  test('credentials, cookies and Accept partition the cache', async () => {
    const call = get();
    const changes = [
      { authorization: 'Token a' },
      { 'x-secret': 'a' },
      { cookie: 'user=a' },
      { cookie: 'user=b' },
      { accept: 'text/xml' },
    ];
    await expectSeparate(stack, call, ...changes.map((headers) => withHeaders(call, headers)));
    expect(stack.provider.calls[3].headers.cookie).toBe('user=a');
  });

  test('other paths and methods stream through', async () => {
    await expectBypassed(stack, get('/orders'));
    await expectBypassed(stack, get('/lookup/more'));
    await expectBypassed(stack, post('/shop/brands', {}));
  });

  test.each([
    ['cache-control', 'private'],
    ['cache-control', 'max-age=60, No-Store'],
    ['vary', '*'],
    ['set-cookie', 'session=1'],
  ])('a reply with %s: %s is not stored', async (name, value) => {
    stack.provider.always({ headers: { [name]: value } });
    await expectNotStored(stack, get());
  });

  test('a route can say which values of a field mean success', async () => {
    stack.provider.always({ json: { status: 'ZERO_RESULTS' } });
    await expectStored(stack, get('/lookup'));
    for (const json of [{ status: 'OVER_QUERY_LIMIT' }, { results: [] }]) {
      stack.provider.always({ json });
      await expectNotStored(stack, get('/lookup'));
    }
  });

  test.each(['POST', 'PUT', 'PATCH', 'DELETE'])(
    'a %s purges its tags before its caller has the reply',
    async (method) => {
      const [product, brand] = [get(), get('/brands')];
      await warm(stack.host, product);
      await warm(stack.host, brand);
      expect(await send(stack.host, write(method))).toMatchObject({ status: 200, cache: 'BYPASS', json: { method } });
      expect([await statusOf(stack.host, product), await statusOf(stack.host, brand)]).toEqual(['MISS', 'HIT']);
    },
  );

  test('a write clears a remembered 404', async () => {
    const product = get();
    stack.provider.next({ status: 404 });
    await warm(stack.host, product);
    await send(stack.host, write('POST'));
    expect(await send(stack.host, product)).toMatchObject({ status: 200, cache: 'MISS' });
  });

  test('what was read while a write was under way is purged too', async () => {
    const [product, gate] = [get(), new Gate()];
    stack.provider.next({ before: gate });
    const writer = begin(stack.host, write());
    await gate.reached;
    await send(stack.host, product);
    gate.open();
    await writer.ended;
    expect(await statusOf(stack.host, product)).toBe('MISS');
  });

  test('a write that the service refuses purges nothing', async () => {
    const product = get();
    await warm(stack.host, product);
    stack.provider.next({ status: 422 });
    expect((await send(stack.host, write())).status).toBe(422);
    expect(await statusOf(stack.host, product)).toBe('HIT');
  });

  test.each([
    ['a dropped connection', { before: RESET }, 502],
    ['a gateway time-out', { status: 504 }, 504],
  ])('a write that ends in %s may have happened, so its tags are not served', async (_name, script, status) => {
    const { host, provider } = await ownStack(kind, { settings });
    const product = get();
    await warm(host, product);
    provider.next(script);
    expect((await send(host, write())).status).toBe(status);
    expect(await statusOf(host, product)).not.toBe('HIT');
  });
});

test('a write whose purge fails is still delivered, and the purge reaches other instances later', async () => {
  const { one: worker, other: server, store } = await ownPair(['worker', 'server'], { settings });
  const product = get();
  await untilInRedis(store.redis, await warm(worker, product));
  expect(await statusOf(server, product)).toBe('HIT');

  store.upstash.cut();
  expect(await send(worker, write())).toMatchObject({ status: 200, json: { method: 'PUT' } });
  expect(await statusOf(worker, product)).not.toBe('HIT');
  store.upstash.restore();
  await untilCachingResumes(worker, store.redis);
  await expect.poll(() => statusOf(server, product)).toBe('MISS');
});
