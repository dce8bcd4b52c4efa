import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { send } from '../support/client.ts';
import { chat, HEALTH, purge } from './calls.ts';
import { expectError, expectSameBytes, statusOf, storeHealth, untilCachingResumes, warm } from './expectations.ts';
import { HOSTS, ON_REDIS, ownStack } from './stack.ts';

const settings = { 'store-timeout-ms': 500 };

const FAILURES = {
  down: { begin: (redis) => redis.kill(), end: (redis) => redis.restart(), reason: /./ },
  frozen: { begin: (redis) => redis.freeze(), end: (redis) => redis.thaw(), reason: /time|deadline|answer/i },
  full: {
    begin: (redis) => redis.client.configSet('maxmemory', '1'),
    end: (redis) => redis.client.configSet('maxmemory', '0'),
    reason: /OOM|memory|full/i,
  },
};

async function expectAnswers({ host, provider }, count) {
  for (let index = 0; index < count; index++) {
    const reply = await send(host, chat({ stream: index % 2 === 1 }));
    expect(reply.status).toBe(200);
    expectSameBytes(reply.bytes, provider.calls.at(-1).reply);
  }
}

async function expectUnwell(host, reason) {
  const store = { state: 'unwell', reason: expect.stringMatching(reason) };
  await expect.poll(() => send(host, HEALTH)).toMatchObject({ status: 200, json: { ok: true, store } });
}

describe.each(ON_REDIS)('the %s on %s', (kind, store) => {
  test.each(Object.keys(FAILURES))('with Redis %s answers every request, says why once, and recovers', async (name) => {
    const stack = await ownStack(kind, { store, settings, args: ['--log', 'none'] });
    const { host } = stack;
    const { redis } = stack.store;
    await untilCachingResumes(host, redis);
    const printedBefore = host.output().length;

    await FAILURES[name].begin(redis);
    await expectAnswers(stack, 30);
    await expectUnwell(host, FAILURES[name].reason);
    const lines = host.output().slice(printedBefore).split('\n').filter(Boolean);
    expect(lines).toHaveLength(1);

    await FAILURES[name].end(redis);
    await untilCachingResumes(host, redis);
  });

  test('with Redis down refuses a purge, and after 1 s no longer trusts its memory', async () => {
    const stack = await ownStack(kind, { store, settings });
    const call = chat();
    await warm(stack.host, call);
    await stack.store.redis.kill();
    await sleep(1_100);
    expect(await statusOf(stack.host, call)).not.toBe('HIT');
    expectError(await send(stack.host, purge({ all: true })), 503);
  });

  test('starts while Redis is unreachable, and caches once it is back', async () => {
    const stack = await ownStack(kind, { store, settings });
    await stack.store.redis.kill();
    await stack.host.restart();
    await expectAnswers(stack, 6);
    await expectUnwell(stack.host, /./);
    await stack.store.redis.restart();
    await untilCachingResumes(stack.host, stack.store.redis);
  });
});

describe.each(HOSTS)('the %s on upstash', (kind) => {
  test('with a token that is refused answers every request, and says why', async () => {
    const stack = await ownStack(kind, { store: 'upstash', env: { UPSTASH_REDIS_REST_TOKEN: 'an-old-token' } });
    await expectAnswers(stack, 6);
    await expectUnwell(stack.host, /401|token/i);
    expect(JSON.stringify(await storeHealth(stack.host)) + stack.host.output()).not.toContain('an-old-token');
  });

  test('stops asking a store that never answers', async () => {
    const stack = await ownStack(kind, { store: 'upstash', settings });
    stack.store.redis.freeze();
    await expectAnswers(stack, 60);
    expect(stack.store.upstash.requests.length).toBeLessThan(30);
  });
});
