import { OpenAIEmbeddings } from '@langchain/openai';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { embeddingsFor, vectorOf } from '../support/answers/embeddings.ts';
import { send } from '../support/client.ts';
import { API_KEY, embeddings, ONLY_IF_CACHED, unique, withHeaders } from './calls.ts';
import { expectBypassed, expectError, expectStored, purgeNow, statusOf, warm } from './expectations.ts';
import { HOSTS, useStack } from './stack.ts';

const texts = (count) => Array.from({ length: count }, () => unique('text'));
const editingData = (edit) => (call) => {
  const answer = embeddingsFor(call.json);
  return { json: { ...answer, data: edit(answer.data) } };
};

describe.each(HOSTS)('embeddings on the %s', (kind) => {
  const stack = useStack(kind);
  const asked = () => stack.provider.calls.map(({ json }) => json.input);

  /** The reply has the status, and what the provider alone would have given. */
  async function expectAnswer(call, cache) {
    const reply = await send(stack.host, call);
    expect(reply).toMatchObject({ status: 200, cache });
    expect(reply.json).toEqual(embeddingsFor(call.body));
  }

  test.each(['float', 'base64'])('only the missing inputs are asked for, and index is trusted (%s)', async (format) => {
    const [a, b, c] = texts(3);
    const of = (input) => embeddings(input, { encoding_format: format });
    await expectAnswer(of([a]), 'MISS');
    stack.provider.next(editingData((data) => data.toReversed()));
    await expectAnswer(of([b, a, c]), 'PARTIAL');
    await expectAnswer(of([c, b]), 'HIT');
    await expectAnswer(of(b), 'HIT');
    expect(asked()).toEqual([[a], [b, c]]);
  });

  test('a repeated input is asked for once', async () => {
    const [a, b] = texts(2);
    await expectAnswer(embeddings([a, b, a, a]), 'MISS');
    expect(asked()).toEqual([[a, b]]);
  });

  test('token arrays are inputs too, and are not their text', async () => {
    const model = unique('model');
    await expectAnswer(embeddings([1, 2, 3], { model }), 'MISS');
    await expectAnswer(
      embeddings(
        [
          [4, 5, 6],
          [1, 2, 3],
        ],
        { model },
      ),
      'PARTIAL',
    );
    expect(asked()[1]).toEqual([[4, 5, 6]]);
    expect(await statusOf(stack.host, embeddings(['[1,2,3]', '1,2,3'], { model }))).toBe('MISS');
  });

  test('every other parameter, the credential and the namespace count', async () => {
    const input = texts(2);
    await warm(stack.host, embeddings(input));
    for (const fields of [{ model: 'other' }, { dimensions: 4 }, { x_new: 1 }]) {
      await expectAnswer(embeddings(input, fields), 'MISS');
    }
    for (const headers of [{ authorization: 'Bearer other' }, { 'x-cache-namespace': 'other' }]) {
      await expectAnswer(withHeaders(embeddings(input), headers), 'MISS');
    }
  });

  test("float and base64 callers each get exactly the provider's values, whichever came first", async () => {
    for (const formats of [
      ['float', 'base64'],
      ['base64', 'float'],
    ]) {
      const input = texts(2);
      for (const format of formats)
        await expectAnswer(embeddings(input, { encoding_format: format }), expect.any(String));
    }
  });

  test('a repeated batch reports the usage that it first did', async () => {
    const call = embeddings([unique(), unique().repeat(7), `${unique()}!`]);
    const usage = { prompt_tokens: 1_000, total_tokens: 1_000 };
    stack.provider.next({ json: { ...embeddingsFor(call.body), usage } });
    expect((await warm(stack.host, call)).json.usage).toEqual(usage);
    expect((await send(stack.host, call)).json.usage).toEqual(usage);
  });

  test.each([
    ['too few results', (data) => data.slice(1)],
    ['too many results', (data) => [...data, { ...data[0], index: 2 }]],
    ['one index twice', (data) => data.map((item) => ({ ...item, index: 0 }))],
    ['an index out of range', (data) => data.map((item) => ({ ...item, index: item.index + 1 }))],
  ])('nothing is stored from a reply with %s', async (_name, edit) => {
    const call = embeddings(texts(2));
    stack.provider.next(editingData(edit));
    await send(stack.host, call);
    await expectAnswer(call, 'MISS');
  });

  test('an index of 0 that is left out counts as 0', async () => {
    const [a, b] = texts(2);
    stack.provider.next(editingData((data) => data.map((item) => ({ ...item, index: item.index || undefined }))));
    await send(stack.host, embeddings([a, b]));
    await expectAnswer(embeddings([b, a]), 'HIT');
  });

  test("an unusable reply to part of a batch gives way to the caller's own request", async () => {
    const [a, b, c] = texts(3);
    await warm(stack.host, embeddings([a]));
    stack.provider.next(editingData((data) => data.slice(1)));
    await expectAnswer(embeddings([a, b, c]), 'MISS');
    expect(asked()).toEqual([[a], [b, c], [a, b, c]]);
  });

  test.each([{ model: 'successor' }, { dimensions: 4 }])('a reply never mixes two models (%j)', async (change) => {
    const [a, b, c, d] = texts(4);
    await warm(stack.host, embeddings([a, b]));
    const swapped = (input) => embeddingsFor({ ...embeddings(input).body, ...change });
    stack.provider.always((call) => ({ json: swapped(call.json.input) }));
    await warm(stack.host, embeddings([d]));
    for (const input of [
      [a, c],
      [b, d],
      [a, b, c, d],
    ]) {
      expect((await send(stack.host, embeddings(input))).json).toEqual(swapped(input));
    }
    expect(asked().slice(2)).toEqual([[c], [a, c], [b, d]]);
  });

  test("when the provider fails, the caller gets the provider's error", async () => {
    const [a, b] = texts(2);
    await warm(stack.host, embeddings([a]));
    const json = { error: { message: 'Slow down' } };
    stack.provider.next({ status: 429, headers: { 'retry-after': '2' }, json });
    expect(await send(stack.host, embeddings([a, b]))).toMatchObject({
      status: 429,
      headers: { 'retry-after': '2' },
      json,
    });
    await expectAnswer(embeddings([a, b]), 'PARTIAL');
  });

  test('an unknown shape of input is cached as a whole request', async () => {
    const [a, b] = texts(2).map((text) => ({ text }));
    await expectStored(stack, embeddings([a, b]));
    await expectStored(stack, embeddings([b, a]));
  });

  test('purges and cache headers apply', async () => {
    const [a, b] = texts(2);
    const [model, tag] = [unique('model'), unique('tag')];
    const call = withHeaders(embeddings([a], { model }), { 'x-cache-tags': tag });
    await warm(stack.host, call);
    expectError(await send(stack.host, embeddings([a, b], { model }), ONLY_IF_CACHED), 404, 'cache_miss');
    await expectBypassed(stack, withHeaders(call, { 'cache-control': 'no-store' }));
    expect(await statusOf(stack.host, call, { 'cache-control': 'no-cache' })).toBe('MISS');
    for (const targets of [{ tags: [tag] }, { models: [model] }]) {
      await purgeNow(stack.host, targets);
      await warm(stack.host, call);
    }
  });

  test('any mix of cached, new and repeated inputs gives what the provider alone would have', async () => {
    const batch = fc.array(fc.nat(9), { minLength: 1, maxLength: 8 });
    const run = async (batches, encoding_format) => {
      stack.provider.reset();
      const pool = texts(10);
      const inputs = batches.map((picks) => picks.map((pick) => pool[pick]));
      for (const input of inputs) await expectAnswer(embeddings(input, { encoding_format }), expect.any(String));
      expect(asked().flat()).toEqual([...new Set(inputs.flat())]);
    };
    const property = fc.asyncProperty(fc.array(batch, { maxLength: 5 }), fc.constantFrom('float', 'base64'), run);
    await fc.assert(property, { seed: 1, numRuns: 25 });
  });

  test('LangChain needs only the base URL', async () => {
    const [a, b, c] = texts(3);
    const configuration = { baseURL: `${stack.host.url}/openai/v1` };
    const embedder = new OpenAIEmbeddings({ model: 'e', apiKey: API_KEY, maxRetries: 0, configuration });
    await embedder.embedDocuments([a, b]);
    expect(await embedder.embedDocuments([b, c, a])).toEqual(
      [b, c, a].map((text) => vectorOf('e', text).map(Math.fround)),
    );
    expect(asked()).toEqual([[a, b], [c]]);
  });
});
