import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { gzipSync } from 'node:zlib';
import { describe, expect, onTestFinished, test } from 'vitest';
import { begin, send } from '../support/client.ts';
import { startHost } from '../support/hosts.ts';
import { chat, MB, post, responses, said, unique, withHeaders, withText } from './calls.ts';
import { expectBypassed, expectError, expectSameBytes, expectStored } from './expectations.ts';
import { HOSTS, own, useStack } from './stack.ts';

const seeing = (url) => ({
  messages: said([
    { type: 'text', text: unique() },
    { type: 'image_url', image_url: { url } },
  ]),
});
const nested = (depth) => withText(chat(), `"x":${'['.repeat(depth)}${']'.repeat(depth)}`);

describe.each(HOSTS)('what the %s bypasses', (kind) => {
  const stack = useStack(kind, { settings: { providers: { live: { 'cache-live-requests': true } } } });
  const live = (call) => ({ ...call, path: call.path.replace('/openai', '/live') });

  test.each([
    ['GET', '/v1/models'],
    ['GET', '/v1/chat/completions?limit=2'],
    ['DELETE', '/v1/responses/resp_1'],
    ['POST', '/v1/responses/resp_1/cancel', '{}'],
    ['POST', '/v1/batches', '{"input_file_id":"file-1"}'],
    ['PUT', '/v1/chat/completions', '{"messages":[]}'],
  ])('%s %s streams through', async (method, path, body = undefined) => {
    await expectBypassed(stack, { ...post(`/openai${path}`, body), method });
    expect(stack.provider.calls[0]).toMatchObject({ method, path, bytes: Buffer.from(body ?? '') });
  });

  test('two uploads with one file name each arrive', async () => {
    const start = '--edge\r\nContent-Disposition: form-data; name="file"; filename="a.mp3"\r\n\r\n';
    const bodies = [1, 2].map(() =>
      Buffer.concat([Buffer.from(start), randomBytes(500), Buffer.from('\r\n--edge--\r\n')]),
    );
    const headers = { 'content-type': 'multipart/form-data; boundary=edge' };
    for (const body of bodies) {
      expect((await send(stack.host, post('/openai/v1/files', body), headers)).cache).toBe('BYPASS');
    }
    expect(stack.provider.calls).toMatchObject(bodies.map((bytes) => ({ bytes, headers })));
  });

  test.each([
    ['is not JSON', () => ({ ...chat(), body: '{"model": oops' })],
    ['is empty', () => ({ ...chat(), body: '' })],
    [
      'is compressed',
      () => withHeaders({ ...chat(), body: gzipSync('{"messages":[]}') }, { 'content-encoding': 'gzip' }),
    ],
    ['nests deeper than 256', () => nested(300)],
    ['nests 100,000 deep', () => nested(100_000)],
    ['is over 8 MB', () => withText(chat(), `"x":"${'x'.repeat(9 * MB)}"`)],
    [
      'is over 8 MB and of unstated length',
      () => withHeaders(withText(chat(), `"x":"${'x'.repeat(9 * MB)}"`), { 'transfer-encoding': 'chunked' }),
    ],
  ])('a body that %s goes to the provider as it is', async (_name, make) => {
    const call = make();
    await expectBypassed(stack, call);
    expectSameBytes(stack.provider.calls[0].bytes, Buffer.from(call.body));
  });

  test('a body within the limits has a key', async () => {
    await expectStored(stack, nested(250));
    await expectStored(stack, withText(chat(), `"x":"${'x'.repeat(7.5 * MB)}"`));
  });

  test('a body over 512 MB is refused before it is sent', async () => {
    const caller = begin(stack.host, post('/openai/v1/files', 'start'), { 'content-length': `${513 * MB}` });
    expectError(await caller.ended, 413);
    expect(stack.provider.calls).toEqual([]);
  });

  test('a 200 MB upload reaches the provider while it is still being sent', async () => {
    let received = 0;
    const sink = createServer((incoming, response) => {
      incoming.on('data', ({ length }) => {
        received += length;
      });
      incoming.on('end', () => response.end());
    });
    await once(sink.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => sink.close().closeAllConnections());
    const host = await own(startHost(kind, { provider: { url: `http://127.0.0.1:${sink.address().port}` } }));

    const upload = request(`${host.url}/openai/v1/files`, { method: 'POST', headers: { 'content-length': 200 * MB } });
    const answered = once(upload, 'response');
    const part = Buffer.alloc(20 * MB);
    for (let sent = part.length; sent <= 200 * MB; sent += part.length) {
      upload.write(part);
      await expect.poll(() => received).toBeGreaterThan(sent - MB);
    }
    upload.end();
    const [response] = await answered;
    expect([response.resume().statusCode, response.headers['x-cache-status'], received]).toEqual([
      200,
      'BYPASS',
      200 * MB,
    ]);
  });

  test.each([
    ['a conversation', { conversation: 'conv_1' }],
    ['background', { background: true }],
    ['an MCP tool', { tools: [{ type: 'mcp', server_label: 'notes' }] }],
    ['a container', { tools: [{ type: 'code_interpreter', container: { type: 'auto' } }] }],
  ])('a call with %s changes state, and is bypassed whatever the settings', async (_name, fields) => {
    await expectBypassed(stack, responses(fields));
    await expectBypassed(stack, live(responses(fields)));
  });

  test.each([
    ['web search', () => responses({ tools: [{ type: 'web_search' }] })],
    ['web_search_options', () => chat({ web_search_options: {} })],
    ['a search model', () => chat({ model: 'gpt-4o-search-preview' })],
    ['an image by URL', () => chat(seeing(`${stack.provider.url}/cat.png`))],
  ])('a call with %s reads the live world, and is bypassed unless cache-live-requests', async (_name, make) => {
    await expectBypassed(stack, make());
    await expectStored(stack, live(make()));
  });

  test('an inline image, a URL in the text and background: false are cached', async () => {
    await expectStored(stack, chat(seeing('data:image/png;base64,AAAA')));
    await expectStored(stack, chat({ messages: said(`${stack.provider.url}/${unique()}`) }));
    await expectStored(stack, responses({ background: false }));
  });
});
