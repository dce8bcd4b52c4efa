import { expect, test } from 'vitest';
import { migrate } from '../../src/store/sqlite/schema.ts';
import { SqliteStore } from '../../src/store/sqlite/sqlite-store.ts';
import { Clock, settle } from '../races/clock.ts';
import { createInstance } from '../races/instance.ts';
import { memorySql } from '../races/node-sqlite.ts';
import { Upstream } from '../races/upstream.ts';

function open(maxBytes) {
  const [sql, clock] = [memorySql(), new Clock()];
  const keys = () => sql.all('SELECT DISTINCT key FROM entries ORDER BY key').map(({ key }) => key);
  return { sql, clock, keys, store: new SqliteStore(sql, { now: clock.now, maxBytes }) };
}

test('a full store gives up its oldest entries, in whole', async () => {
  const { store, keys, sql } = open(7_000_000);
  for (const key of ['a', 'b', 'c', 'b', 'd']) await store.write([{ key, value: new Uint8Array(3e6), ttlMs: 1000 }]);
  expect(keys()).toEqual(['b', 'd']);
  expect(sql.all('SELECT sum(length(value)) AS bytes FROM entries')[0].bytes).toBe(6e6);
});

test('an entry in use outlasts any number of others, though only memory serves it', async () => {
  const { store, clock, sql } = open(300_000);
  const upstream = new Upstream();
  upstream.respond = (call) => call.answer();
  const start = () => createInstance({ clock, upstream, store });
  const busy = start();
  await busy.chat('popular');
  for (let index = 0; index < 1500; index++) {
    await busy.chat(`once ${index}`);
    if (index % 20 === 0) expect((await busy.chat('popular')).detail).toBe('memory');
    await settle();
  }
  expect([(await start().chat('popular')).cache, (await start().chat('once 0')).cache]).toEqual(['HIT', 'MISS']);
  expect(sql.usedBytes()).toBeLessThan(330_000);
});

test('expired entries are removed, and the next expiry is told', async () => {
  const { store, keys, clock } = open(1 << 30);
  await store.write([1000, 5000].map((ttlMs) => ({ key: `k${ttlMs}`, value: new Uint8Array(2e6), ttlMs })));
  clock.jump(1000);
  expect(await store.tidy()).toBe(clock.now() + 4000);
  expect(keys()).toEqual(['k5000']);
});

test('a store whose cap was lowered shrinks in steps', async () => {
  const { store, sql, clock, keys } = open(1 << 30);
  for (let index = 10; index < 30; index++)
    await store.write([{ key: `k${index}`, value: new Uint8Array(1e6), ttlMs: 1e6 }]);
  const smaller = new SqliteStore(sql, { now: clock.now, maxBytes: 4e6 });
  let steps = 1;
  while ((await smaller.tidy()) <= clock.now()) steps++;
  expect([steps > 3, keys().length <= 5, keys().at(-1)]).toEqual([true, true, 'k29']);
});

test('a database from a newer release is refused', () => {
  const { sql } = open(1);
  sql.all('UPDATE head SET version = 99');
  expect(() => migrate({ ...sql })).toThrow('newer version');
});

test('a listing meets an entry that is used, and so moved, while it goes on', async () => {
  const { store } = open(1_000_000);
  const keys = Array.from({ length: 400 }, (_, index) => `k${index}`);
  await store.write(keys.map((key) => ({ key, value: new Uint8Array(1000), ttlMs: 1000 })));
  let step = await store.list();
  const met = new Set(step.keys);
  await store.read([], { log: '', generation: 0 }, { used: ['k150'] });
  await settle();
  while (step.cursor) {
    step = await store.list(step.cursor);
    for (const key of step.keys) met.add(key);
  }
  expect(met).toEqual(new Set(keys));
});
