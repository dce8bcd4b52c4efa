import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { begin, send } from '../support/client.ts';
import { chat, unique, withHeaders } from './calls.ts';
import {
  detailOf,
  entryKey,
  purgeNow,
  statusOf,
  untilCached,
  untilCachingResumes,
  untilInRedis,
} from './expectations.ts';
import { ownPair, PAIRS, usePair } from './stack.ts';

/** The promise is about requests that start more than 1 s after a purge, so this wait is the thing under test. */
const afterOneSecond = () => sleep(1_020);

/** Has `one` fill an entry, and `other` hold it in memory. */
async function sharedEntry({ one, other, store }) {
  const tag = unique('tag');
  const call = withHeaders(chat(), { 'x-cache-tags': tag });
  const miss = await send(one, call);
  await untilInRedis(store.redis, miss);
  await expect.poll(async () => detailOf(await untilCached(other, call))).toBe('memory');
  expect(await send(other, call)).toMatchObject({ cache: 'HIT', status: miss.status, text: miss.text });
  return { call, targets: { tags: [tag] } };
}

describe.each(PAIRS)('a %s and a %s on one Redis', (...kinds) => {
  const pair = usePair(kinds);

  test('share entries both ways, and each stops serving within 1 s of a purge on the other, 404s included', async () => {
    const { one, other, store, provider } = pair;
    const forward = await sharedEntry(pair);
    const backward = await sharedEntry({ one: other, other: one, store });
    provider.next({ status: 404, json: { error: { code: 'model_not_found' } } });
    const notFound = await sharedEntry(pair);
    expect(provider.calls).toHaveLength(3);

    await purgeNow(one, { tags: [...forward.targets.tags, ...notFound.targets.tags] });
    await purgeNow(other, backward.targets);
    await afterOneSecond();
    expect(await statusOf(other, forward.call)).toBe('MISS');
    expect(await statusOf(one, backward.call)).toBe('MISS');
    expect(await send(other, notFound.call)).toMatchObject({ cache: 'MISS', status: 200 });
  });

  test.each([
    ['evicted', (client) => client.del('reprise:purges')],
    ['flushed with everything else', (client) => client.flushAll()],
  ])('bring nothing purged back when the purge log is %s', async (_name, lose) => {
    const { call, targets } = await sharedEntry(pair);
    await purgeNow(pair.one, targets);
    expect(await lose(pair.store.redis.client)).toBeTruthy();
    await afterOneSecond();
    expect(await statusOf(pair.other, call)).toBe('MISS');
    await sharedEntry(pair);
  });
});

test('a worker that was cut off from Redis during a purge does not serve what was purged', async () => {
  const pair = await ownPair(['server', 'worker']);
  const [during, after] = [await sharedEntry(pair), await sharedEntry(pair)];
  pair.store.upstash.cut();
  await purgeNow(pair.one, { tags: [...during.targets.tags, ...after.targets.tags] });
  await afterOneSecond();
  expect(await statusOf(pair.other, during.call)).not.toBe('HIT');
  pair.store.upstash.restore();
  await untilCachingResumes(pair.other, pair.store.redis);
  expect(await statusOf(pair.other, after.call)).toBe('MISS');
});

test('a purge during a store read keeps the old value from settling in the memory of a worker', async () => {
  const { one: server, other: worker, store } = await ownPair(['server', 'worker']);
  const call = chat();
  const old = await send(server, call);
  await untilInRedis(store.redis, old);
  await untilCachingResumes(worker, store.redis);

  const gate = store.upstash.hold(({ commands }) => commands[0].includes(entryKey(old)), 'after');
  const reader = begin(worker, call);
  await gate.reached;
  await purgeNow(worker, { keys: [old.key] });
  gate.open();
  expect((await reader.ended).status).toBe(200);
  expect((await send(worker, call)).text).not.toBe(old.text);
});

describe('two servers', () => {
  const pair = usePair(['server', 'server']);
  const subscribers = async () =>
    (await pair.store.redis.client.sendCommand(['CLIENT', 'LIST', 'TYPE', 'pubsub'])).split('\n').filter(Boolean)
      .length;

  test('hear of a purge through Pub/Sub, without waiting for the next check', async () => {
    await expect.poll(subscribers).toBe(2);
    // Each round begins just after a check, so without Pub/Sub the old entry would be served for nearly 1 s more.
    // A busy machine may delay one message that long, but not most of them.
    let heardAtOnce = 0;
    for (let round = 0; round < 6; round++) {
      const { call, targets } = await sharedEntry(pair);
      await purgeNow(pair.one, targets);
      await send(pair.one, chat());
      if ((await statusOf(pair.other, call)) === 'MISS') heardAtOnce++;
    }
    expect(heardAtOnce).toBeGreaterThan(3);
  });

  test('catch up on a purge that was published while they were disconnected', async () => {
    const { client } = pair.store.redis;
    const { call, targets } = await sharedEntry(pair);
    await client.sendCommand(['ACL', 'SETUSER', 'default', '-subscribe']);
    await client.sendCommand(['CLIENT', 'KILL', 'TYPE', 'pubsub']);
    await purgeNow(pair.one, targets);
    const refusals = async () => /cmdstat_subscribe:.*rejected_calls=(\d+)/.exec(await client.info('commandstats'))[1];
    await expect.poll(async () => Number(await refusals())).toBeGreaterThanOrEqual(2);
    await client.sendCommand(['ACL', 'SETUSER', 'default', '+subscribe']);
    await expect.poll(subscribers).toBe(2);
    await afterOneSecond();
    expect(await statusOf(pair.other, call)).toBe('MISS');
  });
});
