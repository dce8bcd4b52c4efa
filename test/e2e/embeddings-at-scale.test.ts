import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { embeddingsFor } from '../support/answers/embeddings.ts';
import { send } from '../support/client.ts';
import { embeddings, unique } from './calls.ts';
import { expectSameBytes, untilCached } from './expectations.ts';
import { DEPLOYMENTS, HOSTS, NO_MEMORY, useStack } from './stack.ts';

const chunks = (count) => Array.from({ length: count }, () => unique('chunk'));

function expectProvidersAnswer(reply, call) {
  const { data, usage } = embeddingsFor(call.body);
  const flat = (items) => Buffer.from(items.map(({ index, embedding }) => `${index} ${embedding}`).join('\n'));
  const { json } = reply;
  expectSameBytes(flat(json.data), flat(data));
  expect(json.usage).toEqual(usage);
}

describe.each(DEPLOYMENTS)('re-indexing on the %s with %s', (kind, store) => {
  const stack = useStack(kind, { store, settings: NO_MEMORY });

  async function index(documents) {
    const calls = [];
    for (let start = 0; start < documents.length; start += 512)
      calls.push(embeddings(documents.slice(start, start + 512)));
    for (const call of calls) expectProvidersAnswer(await send(stack.host, call), call);
    return calls;
  }

  test('10,000 chunks with 1% inserted at random sends the provider exactly the new ones', async () => {
    const [documents, added] = [chunks(10_000), chunks(100)];
    for (const call of await index(documents)) await untilCached(stack.host, call);
    const places = await fc.sample(fc.nat(10_000), { seed: 1, numRuns: added.length, unbiased: true });
    for (const [number, place] of places.entries()) documents.splice(place, 0, added[number]);

    stack.provider.reset();
    await index(documents);
    expect(stack.provider.calls.flatMap(({ json }) => json.input).sort()).toEqual(added.sort());
  });
});

describe.each(HOSTS)('2,048 inputs of 3,072 dimensions on the %s', (kind) => {
  const stack = useStack(kind, { store: 'upstash', settings: NO_MEMORY });

  // As base64 the batch is 34 MB, so the limit of 10 MB a request allows no fewer than four round trips each way.
  test("take a handful of round trips, each within Upstash's size limit", async () => {
    const { upstash, redis } = stack.store;
    const call = embeddings(chunks(2_048), { dimensions: 3_072, encoding_format: 'base64' });
    const miss = await send(stack.host, call);
    expectProvidersAnswer(miss, call);
    await expect.poll(() => redis.client.dbSize()).toBeGreaterThan(2_048);
    const onMiss = upstash.requests.splice(0);

    const hit = await send(stack.host, call);
    expect([miss.cache, hit.cache]).toEqual(['MISS', 'HIT']);
    expectProvidersAnswer(hit, call);
    expect(onMiss.length).toBeLessThanOrEqual(24);
    expect(
      upstash.requests.filter(({ commands }) => commands[0].includes('reprise:purges')).length,
    ).toBeLessThanOrEqual(24);
    // The first use of a script is refused with NOSCRIPT, which is no matter of size.
    const refused = [...onMiss, ...upstash.requests].filter(({ error }) => error?.includes('max request size'));
    expect(refused).toHaveLength(0);
  });
});
