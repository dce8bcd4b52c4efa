// Upstreams that only resemble a vendor, and replies that are not what their labels say.

import { GoogleGenAI } from '@google/genai';
import { describe, expect, test } from 'vitest';
import { DONE } from '../support/answers/reply.ts';
import { begin, send } from '../support/client.ts';
import { Gate } from '../support/gate.ts';
import {
  API_KEY,
  afterFirstChunk,
  chat,
  embeddings,
  scriptUpload,
  unique,
  withFields,
  withHeaders,
  withText,
} from './calls.ts';
import {
  crowd,
  endsOf,
  expectError,
  expectNotStored,
  expectSeparate,
  expectShared,
  expectStored,
} from './expectations.ts';
import { HOSTS, useStack } from './stack.ts';

const settings = {
  providers: {
    gateway: {},
    keeping: { vendor: 'OpenAI', 'keep-headers': ['X-Session-Id'] },
    careful: { 'cache-tool-calls': false },
    shop: { routes: [{ methods: ['GET'], path: '/*' }] },
  },
};

describe.each(HOSTS)('the %s', (kind) => {
  const stack = useStack(kind, { settings });

  test.each([
    ['user', (call, value) => withFields(call, { user: value })],
    ['metadata', (call, value) => withFields(call, { metadata: { chat_id: value } })],
    ['a session id', (call, value) => withHeaders(call, { 'x-hermes-session-id': value })],
  ])('ignores %s for a vendor, and for no other upstream', async (_name, marked) => {
    const [toVendor, toGateway] = [chat(), chat({}, '/gateway/v1')];
    await expectShared(stack, marked(toVendor, 'a'), marked(toVendor, 'b'));
    await expectSeparate(stack, marked(toGateway, 'a'), marked(toGateway, 'b'), toGateway);
  });

  test('counts a header in keep-headers', async () => {
    const call = chat({}, '/keeping/v1');
    await expectSeparate(stack, ...['a', 'b'].map((id) => withHeaders(call, { 'x-session-id': id })));
  });

  test('ignores the ids that platforms add, for any upstream', async () => {
    const names = [
      'x-railway-request-id',
      'rndr-id',
      'x-arr-log-id',
      'x-dynatrace',
      'elastic-apm-traceparent',
      'sw8',
      'acme_correlation_id',
    ];
    const call = chat({}, '/gateway/v1');
    const fresh = () => withHeaders(call, Object.fromEntries(names.map((name) => [name, unique()])));
    await expectShared(stack, fresh(), fresh());
  });

  test.each([
    ['Accept-Language', expectNotStored],
    ['*', expectNotStored],
    ['Accept-Encoding, Authorization', expectStored],
    ['Origin, X-Origin, Referer', expectStored],
  ])('follows Vary: %s', async (vary, check) => {
    stack.provider.always({ headers: { vary } });
    await check(stack, chat());
  });

  test.each(['text/plain', ''])('stores a whole stream of type "%s" that has no [DONE]', async (type) => {
    stack.provider.always({
      headers: { 'content-type': type },
      chunks: (usual) => usual.filter((chunk) => chunk !== DONE),
    });
    const [, hit] = await expectStored(stack, chat({ stream: true }));
    expect(hit.headers['content-type'] ?? '').toBe(type);
  });

  test('lets no stream be followed where tool calls are not cached', async () => {
    const [call, gate] = [chat({ stream: true }, '/careful/v1'), new Gate()];
    stack.provider.always(afterFirstChunk(gate));
    const callers = await crowd(stack.host, call, 2);
    await expect.poll(() => gate.arrivals).toBe(2);
    gate.open();
    await endsOf(callers);
  });

  test.each([
    ['zeros', [0, 0, -0, 0]],
    ['zeros in base64', 'AAAAAAAAAIA='],
  ])('does not store an embedding of %s', async (_name, embedding) => {
    stack.provider.always({ json: { data: [{ index: 0, embedding }] } });
    await expectNotStored(stack, embeddings(unique()));
  });

  test('stores embeddings that have no index, and sends a long number on intact', async () => {
    stack.provider.always(({ json }) => ({ json: { data: json.input.map((text) => ({ embedding: [text.length] })) } }));
    const [a, b, c] = ['a', 'bb', 'ccc'].map(unique);
    await send(stack.host, embeddings([a, b]));
    const { cache, json } = await send(
      stack.host,
      withText(embeddings([c, b, a]), '"request_id":12345678901234567890123'),
    );
    expect([cache, ...json.data.map(({ embedding }) => embedding[0])]).toEqual([
      'PARTIAL',
      c.length,
      b.length,
      a.length,
    ]);
    expect(`${stack.provider.calls[1].bytes}`).toContain(':12345678901234567890123');
  });

  test('refuses a GET with a body, and answers a WebSocket with 426', async () => {
    const get = { path: '/shop/search', method: 'GET', body: '{}', headers: { 'content-length': '2' } };
    expect(expectError(await send(stack.host, get), 400)).toContain('body of a GET');
    const upgrade = {
      connection: 'Upgrade',
      upgrade: 'websocket',
      'sec-websocket-version': '13',
      'sec-websocket-key': 'dGhlIHNhbXBsZSBub25jZQ==',
    };
    expectError(await begin(stack.host, { path: '/openai/v1/responses' }, upgrade).ended, 426);
    expect(stack.provider.calls).toEqual([]);
  });

  test("carries an upload of Google's SDK", async () => {
    scriptUpload(stack.provider);
    const { files } = new GoogleGenAI({ apiKey: API_KEY, httpOptions: { baseUrl: `${stack.host.url}/gemini` } });
    expect((await files.upload({ file: new Blob(['hello'], { type: 'text/plain' }) })).name).toBe('files/a');
    expect(stack.provider.calls[1]).toMatchObject({
      path: '/upload/v1beta/files?upload_id=1',
      bytes: Buffer.from('hello'),
    });
  });
});
