import { expect, test } from 'vitest';
import { begin, send } from '../support/client.ts';
import { Gate } from '../support/gate.ts';
import { startHost } from '../support/hosts.ts';
import { chat, ONLY_IF_CACHED, purge } from './calls.ts';
import { entryKey, purgeNow, statusOf, storeHealth, untilCached, warm } from './expectations.ts';
import { statsOf } from './insight-calls.ts';
import { NO_MEMORY, own, ownStack, PATIENT } from './stack.ts';

const LOG = 'reprise:purges';
const OLD = { 'x-cache-tags': 'old' };

async function filled(count = 30) {
  const stack = await ownStack('server', { store: 'cluster', settings: NO_MEMORY });
  const calls = Array.from({ length: count }, () => chat());
  const replies = await Promise.all(calls.map((call, index) => send(stack.host, call, index % 2 ? OLD : {})));
  for (const call of calls) await untilCached(stack.host, call);
  const statuses = () => Promise.all(calls.map(async (call) => (await send(stack.host, call, ONLY_IF_CACHED)).status));
  const halfPurged = calls.map((_, index) => (index % 2 ? 404 : 200));
  return { ...stack, cluster: stack.store.redis, calls, replies, statuses, halfPurged };
}

async function erase(host) {
  let erased = 0;
  for (let cursor, done = false; !done; done = !cursor) {
    const { json } = await send(host, purge(cursor ? { erase: true, cursor } : { tags: ['old'], erase: true }));
    erased += json.erased;
    cursor = json.cursor;
  }
  return erased;
}

test('entries spread over all primaries, and are purged, erased and counted', async () => {
  const { host, cluster, statuses, halfPurged } = await filled(60);
  const held = () =>
    Promise.all(cluster.primaries.map(async ({ client }) => (await client.keys('reprise:entry:*')).length));
  expect(Math.min(...(await held()))).toBeGreaterThan(5);
  expect(await erase(host)).toBe(30);
  expect([(await held()).reduce((sum, count) => sum + count), await statuses()]).toEqual([30, halfPurged]);
  expect((await statsOf(host)).totals.hits).toBeGreaterThanOrEqual(90);
});

test('two servers share one provider call, and hear of a purge by Pub/Sub', async () => {
  const { host, provider, store } = await ownStack('server', { store: 'cluster' });
  const other = await own(startHost('server', { provider, store, settings: PATIENT }));
  const [call, gate] = [chat(), new Gate()];
  provider.next({ before: gate });
  const first = begin(host, call);
  await gate.reached;
  const second = begin(other, call);
  await second.sent;
  gate.open();
  expect((await second.ended).text).toBe((await first.ended).text);
  expect(provider.calls).toHaveLength(1);
  const { node } = await store.redis.ownerOf(LOG);
  await expect.poll(() => node.send('PUBSUB', 'NUMSUB', LOG)).toEqual([LOG, 2]);
  await purgeNow(host, { all: true });
  await expect.poll(() => statusOf(other, call)).toBe('MISS');
});

test('everything holds while the slots of the log, the counters and entries are moving', async () => {
  const { host, cluster, replies, statuses, halfPurged } = await filled();
  const before = (await statsOf(host)).totals.requests;
  const finishing = [];
  for (const key of [LOG, ...replies.slice(0, 6).map(entryKey)]) finishing.push(await cluster.beginMoving(key));
  await (await cluster.beginMoving('{ledger}'))();
  expect(new Set(await statuses())).toEqual(new Set([200]));
  expect(await erase(host)).toBe(15);
  expect(await statuses()).toEqual(halfPurged);
  for (const finish of finishing) await finish();
  expect(await statuses()).toEqual(halfPurged);
  expect((await statsOf(host)).totals.requests).toBe(before + 90);
  expect(host.output()).not.toContain('unwell');
});

test.each([
  ['the purge log', async (cluster) => (await cluster.ownerOf(LOG)).node],
  ['the address in REDIS_URL', (cluster) => cluster.primaries[0]],
])('a purge outlasts the failover of the primary with %s', async (_name, primaryOf) => {
  const { host, cluster, statuses, halfPurged } = await filled();
  const failOver = await cluster.replicate(await primaryOf(cluster));
  await purgeNow(host, { tags: ['old'] });
  await failOver();
  expect((await send(host, chat())).status).toBe(200);
  await expect.poll(() => statuses()).toEqual(halfPurged);
  await warm(host, chat());
  await purgeNow(host, { all: true });
  expect([new Set(await statuses()), (await storeHealth(host)).state]).toEqual([new Set([404]), 'ok']);
});
