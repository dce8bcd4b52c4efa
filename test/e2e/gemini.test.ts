import { GoogleGenAI } from '@google/genai';
import { describe, expect, test } from 'vitest';
import { vectorOf } from '../support/answers/embeddings.ts';
import { send } from '../support/client.ts';
import { RESET } from '../support/provider.ts';
import { API_KEY, gemini, unique } from './calls.ts';
import {
  entryKey,
  expectBypassed,
  expectNotStored,
  expectSeparate,
  expectStored,
  untilInRedis,
} from './expectations.ts';
import { ON_REDIS, useStack } from './stack.ts';

const STREAM = 'streamGenerateContent?alt=sse';
const UNAVAILABLE = JSON.stringify({ error: { code: 503, status: 'UNAVAILABLE', message: 'Overloaded' } });
const finishedBy = (reason) => ({ chunks: (usual) => usual.map((chunk) => chunk.replace('"STOP"', `"${reason}"`)) });

describe.each(ON_REDIS)('Gemini on the %s', (kind, store) => {
  const stack = useStack(kind, { store, args: ['--log', 'json'] });
  const model = 'gemini-2.5-flash';

  async function expectOneProviderCall(run) {
    const { models } = new GoogleGenAI({ apiKey: API_KEY, httpOptions: { baseUrl: `${stack.host.url}/gemini` } });
    const [first, second] = [await run(models), await run(models)];
    expect(second).toEqual(first);
    expect(stack.provider.calls).toHaveLength(1);
    return first;
  }

  test("the SDK's generateContent misses, then hits", async () => {
    const contents = unique();
    const text = await expectOneProviderCall(
      async (models) => (await models.generateContent({ model, contents })).text,
    );
    expect(text).toContain(contents);
  });

  test("the SDK's generateContentStream misses, then hits", async () => {
    const contents = unique();
    const pieces = await expectOneProviderCall(async (models) =>
      Array.fromAsync(await models.generateContentStream({ model, contents }), ({ text }) => text),
    );
    expect(pieces.join('')).toContain(contents);
  });

  test("the SDK's embedContent misses, then hits", async () => {
    const contents = [unique(), unique()];
    const vectors = await expectOneProviderCall(
      async (models) => (await models.embedContent({ model: 'gemini-embedding-001', contents })).embeddings,
    );
    expect(vectors).toEqual(contents.map((text) => ({ values: vectorOf('gemini-embedding-001', text) })));
  });

  test('countTokens and a single embedContent are stored', async () => {
    await expectStored(stack, gemini('countTokens'));
    await expectStored(stack, { ...gemini('embedContent'), body: { content: { parts: [{ text: unique() }] } } });
  });

  test('the model in the path counts', async () => {
    const call = gemini();
    await expectSeparate(stack, call, { ...call, path: call.path.replace('flash', 'pro') });
  });

  test('a key in the query partitions the cache, and reaches neither the store nor the log', async () => {
    const secret = unique('AIza');
    const { path, body } = gemini();
    const call = { path: `${path}?key=${secret}`, body };
    const [miss] = await expectStored(stack, call);
    await expectStored(stack, { path: `${path}?key=another`, body });
    expect(stack.provider.calls[0].path).toContain(`?key=${secret}`);
    await untilInRedis(stack.store.redis, miss);
    expect((await stack.store.redis.bytes(entryKey(miss))).includes(secret)).toBe(false);

    stack.provider.always({ before: RESET });
    const failed = await send(stack.host, { ...call, body: gemini().body });
    expect(failed.status).toBe(502);
    await send(stack.host, gemini());
    expect(failed.text + stack.host.output()).not.toContain(secret);
  });

  test.each([
    ['a stream without finishReason', STREAM, { chunks: (usual) => usual.slice(0, -1) }],
    ['a bare error in a stream', STREAM, { chunks: ([first]) => [first, UNAVAILABLE] }],
    ['a bare error after the last piece', STREAM, { chunks: (usual) => [...usual, UNAVAILABLE] }],
    ['a stream stopped for SAFETY', STREAM, finishedBy('SAFETY')],
    ['a reply stopped for RECITATION', 'generateContent', finishedBy('RECITATION')],
    ['a blocked prompt', 'generateContent', { json: { promptFeedback: { blockReason: 'OTHER' } } }],
  ])('%s is delivered and not stored', async (_name, method, script) => {
    stack.provider.always(script);
    await expectNotStored(stack, gemini(method));
  });

  test.each(['googleSearch', 'google_search', 'urlContext'])('a call with the tool %s is bypassed', (name) =>
    expectBypassed(stack, gemini('generateContent', { tools: [{ [name]: {} }] })),
  );
});
