// What "stored", "not stored" and the like mean to a caller, each said once.
import { expect } from 'vitest';
import { begin, send } from '../support/client.ts';
import { chat, HEALTH, ONLY_IF_CACHED, purge } from './calls.ts';

export const statusOf = async (host, call, headers = {}) => (await send(host, call, headers)).cache;

export const storeHealth = async (host) => (await send(host, HEALTH)).json.store;

export const entryKey = (reply) => `reprise:entry:${reply.key}`;

export const isCollapsed = (reply) => /;\s*collapsed(?!=\?0)/.test(reply.headers['cache-status']);

export const detailOf = (reply) => reply.headers['cache-status']?.match(/detail="?([^";]+)/)?.[1];

/** `toEqual` takes minutes on megabytes, so it only words the failure of a short body. */
export function expectSameBytes(actual, expected) {
  if (actual.length + expected.length < 100_000) expect(actual.toString('latin1')).toBe(expected.toString('latin1'));
  else expect(actual.equals(expected), `${actual.length} bytes are not the ${expected.length} expected`).toBe(true);
}

async function twice({ host, provider }, call) {
  const earlier = provider.calls.length;
  const replies = [await send(host, call), await send(host, call)];
  return { replies, statuses: replies.map(({ cache }) => cache), calls: provider.calls.slice(earlier) };
}

/** MISS, then HIT, both with the bytes of the one provider call. Returns the two replies. */
export async function expectStored(stack, call) {
  const { replies, statuses, calls } = await twice(stack, call);
  expect(statuses).toEqual(['MISS', 'HIT']);
  expect(calls).toHaveLength(1);
  for (const reply of replies) expectSameBytes(reply.bytes, calls[0].reply);
  expect(replies[1].status).toBe(replies[0].status);
  expect(replies[1].headers['content-type']).toBe(replies[0].headers['content-type']);
  return replies;
}

async function expectForwardedTwice(stack, call, status) {
  const { replies, statuses, calls } = await twice(stack, call);
  expect(statuses).toEqual([status, status]);
  expect(calls).toHaveLength(2);
  for (const [index, reply] of replies.entries()) expectSameBytes(reply.bytes, calls[index].reply);
  return replies;
}

export const expectNotStored = (stack, call) => expectForwardedTwice(stack, call, 'MISS');

export async function expectBypassed(stack, call) {
  const replies = await expectForwardedTwice(stack, call, 'BYPASS');
  expect(detailOf(replies[0]), 'a bypass gives its reason').toBeTruthy();
  return replies;
}

/** The second call is answered from the entry of the first. */
export async function expectShared({ host }, first, second) {
  const [miss, hit] = [await send(host, first), await send(host, second)];
  expect([miss.cache, hit.cache]).toEqual(['MISS', 'HIT']);
  expect(hit.key).toBe(miss.key);
  expectSameBytes(hit.bytes, miss.bytes);
}

/** Each call has an entry of its own. */
export async function expectSeparate(stack, ...calls) {
  const keys = new Set();
  for (const call of calls) keys.add((await expectStored(stack, call))[0].key);
  expect(keys.size).toBe(calls.length);
}

/** One of the proxy's own errors, in OpenAI's shape. Returns its message. */
export function expectError(reply, status, code = expect.any(String)) {
  expect(reply.status, reply.text).toEqual(status);
  expect(reply.headers['content-type']).toMatch(/^application\/json/);
  expect(reply.json.error).toMatchObject({ message: expect.any(String), type: expect.any(String), code });
  return reply.json.error.message;
}

/** Entries are written in the background. Resolves to the first hit that is not a joined call. */
export async function untilCached(host, call) {
  let reply;
  const isCached = async () => {
    reply = await send(host, call, ONLY_IF_CACHED);
    return reply.cache === 'HIT' && !isCollapsed(reply);
  };
  await expect.poll(isCached).toBe(true);
  return reply;
}

/** Makes a call that misses, waits until it is cached, and returns the miss. */
export async function warm(host, call) {
  const miss = await send(host, call);
  expect(miss.cache).toBe('MISS');
  await untilCached(host, call);
  return miss;
}

/** While its call is in flight, a key holds a lease. The second word of the stamp tells the two apart. */
async function isInRedis(redis, reply) {
  const start = await redis.client.getRange(entryKey(reply), 0, 15);
  return /^reprise\d+ [bt] /.test(start);
}

export const untilInRedis = (redis, reply) => expect.poll(() => isInRedis(redis, reply)).toBe(true);

/** Waits until the host caches new calls again, after trouble with its store. */
export async function untilCachingResumes(host, redis) {
  const replies = [];
  const isWritten = async () => {
    replies.push(await send(host, chat()));
    return (await Promise.all(replies.map((reply) => isInRedis(redis, reply)))).includes(true);
  };
  await expect.poll(isWritten, { timeout: 30_000, interval: 100 }).toBe(true);
  await expect.poll(() => storeHealth(host)).toMatchObject({ state: 'ok' });
}

export async function purgeNow(host, targets) {
  const reply = await send(host, purge(targets));
  expect(reply.status, reply.text).toBe(200);
  return reply.json;
}

/** Starts `count` identical calls, and resolves to them once the host has answered something sent after them all. */
export async function crowd(host, call, count) {
  const callers = Array.from({ length: count }, () => begin(host, call));
  await Promise.all(callers.map(({ sent }) => sent));
  await send(host, HEALTH);
  return callers;
}

export const endsOf = (callers) => Promise.all(callers.map(({ ended }) => ended));

/** A `fetch` for an SDK, with the cache status of each reply that went through it. */
export function watchedFetch() {
  const statuses = [];
  const watched = async (...args) => {
    const response = await fetch(...args);
    statuses.push(response.headers.get('x-cache-status'));
    return response;
  };
  return { fetch: watched, statuses };
}

/** Runs an SDK call twice: `steps` misses, then as many hits with an equal result. Returns the result. */
export async function expectSecondRunHits({ provider }, run, steps = 1) {
  const { fetch, statuses } = watchedFetch();
  const [first, second] = [await run(fetch), await run(fetch)];
  expect(statuses).toEqual([...Array(steps).fill('MISS'), ...Array(steps).fill('HIT')]);
  expect(provider.calls).toHaveLength(steps);
  expect(second).toEqual(first);
  return first;
}

/** Keeps a `dripping` stream going until the proxy cancels the provider's call. */
export async function untilCancelled(provider, { drip }) {
  const stateAfterDrip = () => {
    drip();
    return provider.calls[0].state;
  };
  await expect.poll(stateAfterDrip).toBe('cancelled');
}
