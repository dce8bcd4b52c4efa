import { expect, test } from 'vitest';
import { SqliteStore } from '../../src/store/sqlite/sqlite-store.ts';
import { Clock } from '../races/clock.ts';
import { memorySql } from '../races/node-sqlite.ts';

function open(maxBytes) {
  const [sql, clock] = [memorySql(), new Clock()];
  const keys = () => sql.all('SELECT DISTINCT key FROM entries ORDER BY key').map(({ key }) => key);
  return { sql, clock, keys, store: new SqliteStore(sql, clock.now, maxBytes) };
}

test('a full store gives up its oldest entries, in whole', async () => {
  const { store, keys, sql } = open(7_000_000);
  for (const key of ['a', 'b', 'c', 'b', 'd']) await store.write([{ key, value: new Uint8Array(3e6), ttlMs: 1000 }]);
  expect(keys()).toEqual(['b', 'd']);
  expect(sql.all('SELECT sum(length(value)) AS bytes FROM entries')[0].bytes).toBe(6e6);
});

test('expired entries are removed, and the next expiry is told', async () => {
  const { store, keys, clock } = open(1 << 30);
  await store.write([1000, 5000].map((ttlMs) => ({ key: `k${ttlMs}`, value: new Uint8Array(2e6), ttlMs })));
  clock.jump(1000);
  expect(store.removeExpired()).toBe(clock.now() + 4000);
  expect(keys()).toEqual(['k5000']);
});

test('a database from a newer release is refused', () => {
  const { sql } = open(1);
  sql.all('UPDATE head SET version = 2');
  expect(() => new SqliteStore(sql, Date.now, 1)).toThrow('newer version');
});
