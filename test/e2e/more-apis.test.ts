import OpenAI from 'openai';
import { describe, expect, test } from 'vitest';
import { send } from '../support/client.ts';
import { form, post, unique, withHeaders } from './calls.ts';
import { detailOf, expectBypassed, expectSeparate, expectShared, watchedFetch } from './expectations.ts';
import { HOSTS, useStack } from './stack.ts';

const TRANSCRIPTIONS = '/openai/v1/audio/transcriptions';
const audio = (...bytes) => ({ name: 'file', filename: 'a.wav', base64: Buffer.from(bytes).toString('base64') });

describe.each(HOSTS)('on the %s', (kind) => {
  const stack = useStack(kind, { settings: { providers: { bedrock: {}, ollama: {} } } });
  const transcribe = () => stack.provider.always(() => ({ status: 200, json: { text: unique() } }));

  test("the SDK's upload hits under a new boundary", async () => {
    transcribe();
    const { fetch, statuses } = watchedFetch();
    const client = new OpenAI({ baseURL: `${stack.host.url}/openai/v1`, apiKey: 'sk-test', fetch });
    const ask = () =>
      client.audio.transcriptions.create({ model: 'whisper-1', file: new File([Buffer.alloc(100_000, 255)], 'a.wav') });
    expect(await ask()).toEqual(await ask());
    expect(statuses.filter(Boolean)).toEqual(['MISS', 'HIT']);
  });

  test('a form is keyed on its parts, in any order', async () => {
    transcribe();
    const model = { name: 'model', value: unique() };
    await expectShared(
      stack,
      await form(TRANSCRIPTIONS, [model, audio(1)]),
      await form(TRANSCRIPTIONS, [audio(1), model]),
    );
    stack.provider.calls.length = 0;
    const others = [[audio(0xfe)], [audio(0xff)], [audio(0xff), { name: 'language', value: 'de' }]];
    await expectSeparate(stack, ...(await Promise.all(others.map((parts) => form(TRANSCRIPTIONS, [model, ...parts])))));
  });

  test('a form that was cut off is only relayed', async () => {
    transcribe();
    const call = await form(TRANSCRIPTIONS, [{ name: 'model', value: 'm' }, audio(1, 2, 3)]);
    const [reply] = await expectBypassed(stack, { ...call, body: call.body.subarray(0, -10) });
    expect(detailOf(reply)).toBe('bad-form');
  });

  test('a form with a part that the parser skips is only relayed', async () => {
    transcribe();
    const call = await form(TRANSCRIPTIONS, [{ name: 'model', value: 'm' }, audio(1, 2, 3)]);
    const body = Buffer.from(
      Buffer.from(call.body).toString('latin1').replace('name="file"', "name*=UTF-8''file"),
      'latin1',
    );
    await expectBypassed(stack, { ...call, body });
  });

  test('a SigV4 request is relayed with all that it signs', async () => {
    stack.provider.always({ status: 200, json: {} });
    const headers = {
      authorization: 'AWS4-HMAC-SHA256 Credential=a, SignedHeaders=accept-encoding;host;x-amz-date, Signature=b',
      'accept-encoding': 'identity',
      'x-amz-date': '20270101T000000Z',
    };
    const call = withHeaders(post('/bedrock/model/a%3A0/converse', '{ "messages": [] }'), headers);
    expect(detailOf(await send(stack.host, call))).toBe('signed');
    expect(stack.provider.calls[0]).toMatchObject({
      path: '/model/a%3A0/converse',
      headers,
      bytes: Buffer.from(call.body),
    });
  });

  test("another service's /api/chat is not taken for Ollama's", async () => {
    stack.provider.always({ status: 200, json: { response: 'Posted', done: true } });
    await expectBypassed(stack, post('/ollama/api/chat', { text: 'hello' }));
  });
});
