import { randomBytes } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { send } from '../support/client.ts';
import { startHost } from '../support/hosts.ts';
import { startLink } from '../support/link.ts';
import { startProvider } from '../support/provider.ts';
import { startRedis } from '../support/redis.ts';
import { startStore } from '../support/stores.ts';
import { chat, chatAnswer, embeddings, purge, unique } from './calls.ts';
import { detailOf, untilCachingResumes, untilInRedis, warm } from './expectations.ts';
import { NO_MEMORY, ON_REDIS, own, PATIENT } from './stack.ts';

// 100 Mbit/s under the default deadline, both three times slower, so that a busy machine does not look like a stalled store.
const THIN = { bytesPerMs: 12_500 / 3, oneWayMs: 25 };
const settings = { 'store-timeout-ms': 3 * 750 };

/** A host next door to fill the store, and one behind the thin link. */
async function nearAndFar(kind, storeKind) {
  const [provider, store] = [await own(startProvider()), await own(startStore(storeKind))];
  const near = await own(startHost('server', { provider, store: store.redis, settings: { ...PATIENT, ...NO_MEMORY } }));
  const { port } = new URL((store.upstash ?? store.redis).url);
  const link = await own(startLink(Number(port), THIN));
  const env = JSON.parse(JSON.stringify(store.env).replace(`:${port}`, `:${link.port}`));
  return { provider, store, near, far: await own(startHost(kind, { provider, env, settings })) };
}

describe.each(ON_REDIS)('the %s on %s, over a thin link', (kind, storeKind) => {
  test('gets 40 answers of 600 KB at once from the store', async () => {
    const { provider, store, near, far } = await nearAndFar(kind, storeKind);
    provider.always(() => ({ json: chatAnswer({ content: randomBytes(450_000).toString('base64') }) }));
    const calls = Array.from({ length: 40 }, () => chat());
    for (const call of calls) await untilInRedis(store.redis, await send(near, call));
    const replies = await Promise.all(calls.map((call) => send(far, call)));
    expect([replies.filter(({ cache }) => cache === 'HIT').length, provider.calls.length]).toEqual([40, 40]);
  });

  test('re-indexes 8,192 inputs for nothing, while chat hits go on', async () => {
    const { provider, store, near, far } = await nearAndFar(kind, storeKind);
    const batch = () =>
      embeddings(
        Array.from({ length: 2048 }, () => unique()),
        { encoding_format: 'base64', dimensions: 768 },
      );
    const batches = Array.from({ length: 4 }, batch);
    for (const call of batches) await send(near, call);
    await expect.poll(() => store.redis.client.dbSize()).toBeGreaterThan(8192);
    const popular = chat();
    await warm(far, popular);
    provider.reset();

    let isDone = false;
    const indexing = Promise.all(batches.map((call) => send(far, call))).finally(() => {
      isDone = true;
    });
    const details = new Set();
    while (!isDone) details.add(detailOf(await send(far, popular)));
    expect((await indexing).map(({ cache }) => cache)).toEqual(['HIT', 'HIT', 'HIT', 'HIT']);
    expect([details, provider.calls]).toEqual([new Set(['memory']), []]);
  });
});

test.each([
  ['turns into a replica', (old, next) => old.client.sendCommand(['REPLICAOF', '127.0.0.1', `${next.port}`])],
  ['stalls', (_old, _next, link) => link.stall()],
])('the server follows a failover behind one address when the old primary %s', async (_name, fail) => {
  const [provider, old, next] = [await own(startProvider()), await own(startRedis()), await own(startRedis())];
  const link = await own(startLink(old.port));
  const host = await own(startHost('server', { provider, env: { REDIS_URL: `redis://127.0.0.1:${link.port}` } }));
  await untilCachingResumes(host, old);
  link.pointAt(next.port);
  await fail(old, next, link);
  await untilCachingResumes(host, next);
  expect((await send(host, purge({ all: true }))).status).toBe(200);
  await expect.poll(() => next.client.pubSubNumSub('reprise:purges')).toEqual({ 'reprise:purges': 1 });
});
