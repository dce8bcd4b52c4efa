import OpenAI from 'openai';
import { describe, expect, test } from 'vitest';
import { vectorOf } from '../support/answers/embeddings.ts';
import { DONE, dataEvent } from '../support/answers/reply.ts';
import { Gate } from '../support/gate.ts';
import { RESET } from '../support/provider.ts';
import { API_KEY, afterFirstChunk, MODEL, said, unique } from './calls.ts';
import { expectSecondRunHits } from './expectations.ts';
import { HOSTS, useStack } from './stack.ts';

describe.each(HOSTS)('the openai SDK on the %s', (kind) => {
  const stack = useStack(kind);
  const sdk = (fetch, base = '/openai/v1', maxRetries = 0) =>
    new OpenAI({ apiKey: API_KEY, baseURL: stack.host.url + base, fetch, maxRetries });
  const streamed = async (promise) => Array.fromAsync(await promise);

  describe.each([
    ['/openai/v1', '/v1/chat/completions'],
    ['/deepseek', '/chat/completions'],
  ])('at %s', (base, providerPath) => {
    test('chat misses, then hits with the same bytes', async () => {
      const body = { model: MODEL, messages: said() };
      const text = await expectSecondRunHits(stack, async (fetch) =>
        (await sdk(fetch, base).chat.completions.create(body).asResponse()).text(),
      );
      const [call] = stack.provider.calls;
      expect(text).toBe(call.reply.toString());
      expect(call).toMatchObject({ path: providerPath, headers: { authorization: `Bearer ${API_KEY}` } });
    });

    test('streamed chat misses, then hits with the same events', async () => {
      const prompt = unique();
      const events = await expectSecondRunHits(stack, (fetch) =>
        streamed(sdk(fetch, base).chat.completions.create({ model: MODEL, messages: said(prompt), stream: true })),
      );
      expect(events.map(({ choices }) => choices[0].delta.content).join('')).toContain(prompt);
    });
  });

  test.each([
    ['completions', (client, prompt) => client.completions.create({ model: MODEL, prompt })],
    [
      'streamed completions',
      (client, prompt) => streamed(client.completions.create({ model: MODEL, prompt, stream: true })),
    ],
    ['Responses', (client, input) => client.responses.create({ model: MODEL, input })],
    ['streamed Responses', (client, input) => client.responses.stream({ model: MODEL, input }).finalResponse()],
    [
      'speech',
      async (client, input) => (await client.audio.speech.create({ model: 'tts-1', voice: 'ash', input })).text(),
    ],
  ])('%s misses, then hits', async (_name, run) => {
    const prompt = unique();
    expect(JSON.stringify(await expectSecondRunHits(stack, (fetch) => run(sdk(fetch), prompt)))).toContain(prompt);
  });

  test('moderations miss, then hit', async () => {
    const input = unique();
    const { results } = await expectSecondRunHits(stack, (fetch) => sdk(fetch).moderations.create({ input }));
    expect(results).toMatchObject([{ flagged: false }]);
  });

  test('embeddings, which the SDK asks for as base64, miss, then hit', async () => {
    const input = [unique(), unique()];
    const { data } = await expectSecondRunHits(stack, (fetch) => sdk(fetch).embeddings.create({ model: 'e', input }));
    expect(stack.provider.calls[0].json.encoding_format).toBe('base64');
    expect(data.map(({ embedding }) => embedding)).toEqual(input.map((one) => vectorOf('e', one).map(Math.fround)));
  });

  test('a three-turn tool loop is all hits the second time', async () => {
    const parameters = { type: 'object', properties: { city: { type: 'string' } } };
    const tool = (name) => ({ type: 'function', function: { name, parameters, function: () => `${name} is fine` } });
    const body = { model: MODEL, messages: said(), tools: [tool('weather'), tool('traffic')] };
    const answer = await expectSecondRunHits(
      stack,
      (fetch) => sdk(fetch).chat.completions.runTools(body).finalContent(),
      3,
    );
    expect(answer).toContain('traffic is fine');
  });

  test('reasoning deltas, parallel tool calls and two choices replay as the same events', async () => {
    const call = (index) => ({
      index,
      id: `call_${index}`,
      type: 'function',
      function: { name: 'f', arguments: '{}' },
    });
    const sent = [
      { index: 0, delta: { role: 'assistant', reasoning_content: 'Let me think' } },
      { index: 1, delta: { role: 'assistant', content: 'Second choice' } },
      { index: 0, delta: { tool_calls: [call(0), call(1)] } },
      { index: 1, delta: {}, finish_reason: 'stop' },
      { index: 0, delta: {}, finish_reason: 'tool_calls' },
    ].map((choice) => ({
      id: 'chatcmpl-1',
      object: 'chat.completion.chunk',
      choices: [{ finish_reason: null, ...choice }],
    }));
    stack.provider.next({ chunks: [...sent.map(dataEvent), DONE] });
    const body = { model: MODEL, messages: said(), n: 2, stream: true };
    expect(await expectSecondRunHits(stack, (fetch) => streamed(sdk(fetch).chat.completions.create(body)))).toEqual(
      sent,
    );
  });

  test('a stream that the provider breaks off throws', async () => {
    const gate = new Gate();
    stack.provider.next(afterFirstChunk(gate, RESET));
    const stream = await sdk(fetch).chat.completions.create({ model: MODEL, messages: said(), stream: true });
    const events = stream[Symbol.asyncIterator]();
    expect((await events.next()).done).toBe(false);
    gate.open();
    await expect(events.next()).rejects.toThrow();
  });

  test("the SDK's retry after a 429 reaches the provider, and its answer is then a hit", async () => {
    stack.provider.next({ status: 429, headers: { 'retry-after-ms': '1' }, json: { error: { message: 'Slow down' } } });
    const body = { model: MODEL, messages: said() };
    const retried = await sdk(fetch, '/openai/v1', 2).chat.completions.create(body);
    expect(await sdk(fetch).chat.completions.create(body)).toEqual(retried);
    expect(stack.provider.calls.map(({ headers }) => headers['x-stainless-retry-count'])).toEqual(['0', '1']);
  });
});
