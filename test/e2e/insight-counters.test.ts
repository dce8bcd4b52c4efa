import { spawnSync } from 'node:child_process';
import { describe, expect, test } from 'vitest';
import { begin, send } from '../support/client.ts';
import { Gate } from '../support/gate.ts';
import { afterFirstChunk, chat, embeddings, purge } from './calls.ts';
import { HOSTILE, METERED, metricsOf, statsOf } from './insight-calls.ts';
import { DEPLOYMENTS, HOSTS, ownPair, ownStack, PAIRS, useStack } from './stack.ts';

/** `.ci/run` installs it. */
const HAS_PROMTOOL = !spawnSync('promtool', ['--version']).error;
const MODELS = { path: '/openai/v1/models' };

test.each(PAIRS)('a known mix over a %s and a %s adds up to the figures worked out by hand', async (...kinds) => {
  const { provider, store, one, other } = await ownPair(kinds);
  provider.always(METERED);
  const question = chat({ model: 'gpt-4o' });
  const { key } = await send(one, question);
  await send(one, question);
  await expect.poll(async () => String(await store.redis.bytes(`reprise:entry:${key}`))).toContain('Yes.');
  for (let count = 0; count < 3; count++) await send(other, question);
  provider.next({ status: 429, json: { error: { message: 'slow down' } } });
  await send(other, chat({ model: 'gpt-4o' }));
  await send(one, chat({ model: 'gpt-4o', web_search_options: {} }));
  await send(other, MODELS);

  // A stream that a second caller joins. It states no usage, and is estimated at 12 tokens in and 16 out.
  provider.always({});
  const gate = new Gate();
  provider.next(afterFirstChunk(gate));
  const stream = chat({ model: 'gpt-4o', stream: true });
  const leader = begin(one, stream);
  await leader.head;
  const follower = begin(one, stream);
  await follower.head;
  gate.open();
  await Promise.all([leader.ended, follower.ended]);

  // Each input is 2 tokens, at $0.02 a million.
  await send(other, embeddings(['aaaaaaaa', 'bbbbbbbb']));
  await send(other, embeddings(['aaaaaaaa', 'cccccccc']));
  await send(one, purge({ tags: ['a', 'b'] }));

  await statsOf(one);
  const stats = await statsOf(other);
  const usd = (figure) => expect.closeTo(figure, 12);
  const seconds = expect.any(Number);
  expect(stats.totals).toMatchObject({
    requests: 12,
    hits: 5,
    hitsByTier: { memory: 3, store: 1, flight: 1 },
    misses: 4,
    partial: 1,
    bypasses: 2,
    hitRate: 0.5,
    stored: 4,
    cut: 0,
    errors: 1,
    errorsByStatus: expect.any(Object),
    bypassReasons: { live: 1, 'uncached-path': 1 },
    notStoredReasons: { 'error-status': 1 },
    saved: {
      answers: 6,
      usd: usd(0.03019004),
      inputTokens: 4014,
      outputTokens: 2016,
      unpriced: 0,
      withoutUsage: 0,
      estimated: 1,
      seconds,
    },
    billed: {
      answers: 4,
      usd: usd(0.00769012),
      inputTokens: 1018,
      outputTokens: 516,
      unpriced: 0,
      withoutUsage: 0,
      estimated: 1,
      seconds,
    },
  });
  expect(stats.counters).toMatchObject({ purges: 1, purgeFailures: 0, storeErrors: 0, damagedEntries: 0 });
  // The joined call is not timed as a hit.
  expect(stats.latency).toMatchObject({ hit: { count: 4 }, provider: { count: 5 } });
  expect(stats.history.reduce((hits, hour) => hits + hour.hits, 0)).toBe(5);
  expect(stats.models.map(({ model, requests }) => [model, requests])).toEqual([
    ['gpt-4o', 9],
    ['text-embedding-3-small', 2],
    ['', 1],
  ]);
  for (const host of [one, other]) {
    expect(await metricsOf(host)).toContain('reprise_hits_total{provider="openai",model="gpt-4o",tier="memory"} 3\n');
  }
});

describe.each(HOSTS)('on the %s', (kind) => {
  test('counts reach the store by themselves, and an outage loses none', async () => {
    const { store, one, other } = await ownPair([kind, 'server']);
    await store.redis.kill();
    for (let count = 0; count < 3; count++) await send(one, chat());
    expect(await statsOf(one)).toMatchObject({ complete: false, totals: { misses: 3 } });
    expect(await metricsOf(one)).toContain('reprise_instance_counts_complete 0');
    await store.redis.restart();
    await expect
      .poll(async () => (await statsOf(other)).totals, { interval: 250 })
      .toMatchObject({ misses: 3, notStoredReasons: { 'store-unavailable': 3 } });
  });

  test('a flush that timed out after it was applied is not counted twice', async () => {
    const { store, host } = await ownStack(kind, { store: 'upstash', settings: { 'store-timeout-ms': 500 } });
    await send(host, MODELS);
    await statsOf(host);
    const gate = store.upstash.hold(({ commands }) => String(commands).includes('ledger:writer'), 'after');
    await send(host, MODELS);
    await gate.reached;
    const flushes = () => store.upstash.requests.filter(({ commands }) => String(commands).includes('ledger:writer'));
    const sent = flushes().length;
    await expect.poll(() => flushes().length).toBeGreaterThan(sent);
    gate.open();
    expect((await statsOf(host)).totals.requests).toBe(2);
  });
});

test('a server that is told to stop sends its counts first', async () => {
  const { host } = await ownStack('server');
  await send(host, chat());
  expect((await host.terminate()).code).toBe(0);
  await host.restart();
  expect((await statsOf(host)).totals.misses).toBe(1);
});

describe.each(DEPLOYMENTS)('the %s on %s', (kind, store) => {
  const stack = useStack(kind, { store });

  test("keeps a model's name as text", async () => {
    for (const call of [chat({ model: HOSTILE }), chat()]) for (const _ of [1, 2]) await send(stack.host, call);
    const input = await metricsOf(stack.host);
    const label = 'model="<script>alert(\\"x\\")</script><img src=x onerror=alert(1)>\\n\\"} 1\\\\\u001b"';
    expect(input).toContain(`reprise_requests_total{provider="openai",${label},cache="hit"} 1\n`);
    expect((await statsOf(stack.host)).models.map(({ model }) => model)).toContain(HOSTILE);
  });

  test.skipIf(!HAS_PROMTOOL)('has metrics that pass promtool', async () => {
    await send(stack.host, chat({ model: `${HOSTILE}\r\0` }));
    const check = spawnSync('promtool', ['check', 'metrics'], { input: await metricsOf(stack.host), encoding: 'utf8' });
    expect([check.status, check.stdout + check.stderr]).toEqual([0, '']);
  });

  test('reveals nothing to a wrong token', async () => {
    for (const call of [{ path: '/metrics' }, { path: '/_admin/stats' }, { path: '/_admin/explain', body: {} }]) {
      const { status, json } = await send(stack.host, call, { authorization: 'Bearer wrong' });
      expect([status, Object.keys(json), json.error.code]).toEqual([401, ['error'], 'invalid_admin_token']);
    }
  });
});
