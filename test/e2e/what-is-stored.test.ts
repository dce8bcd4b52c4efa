import { describe, expect, test } from 'vitest';
import { DONE, dataEvent, namedEvent } from '../support/answers/reply.ts';
import { chat, chatAnswer, MB, post, responses, unique } from './calls.ts';
import { expectNotStored, expectStored } from './expectations.ts';
import { HOSTS, useStack } from './stack.ts';

const ERROR = { error: { message: 'The server is busy', type: 'server_error' } };
const KEEP_ALIVE = ': keep-alive\n\n';
const streamed = () => chat({ stream: true });
const streamedResponse = () => responses({ stream: true });
const answering = (message, reason) => ({ json: chatAnswer(message, reason) });
const replacing = (from, to) => ({ chunks: (usual) => usual.map((chunk) => chunk.replaceAll(from, to)) });
const endingWith = (dropped, ...end) => ({ chunks: (usual) => [...usual.slice(0, -dropped), ...end] });

describe.each(HOSTS)('what the %s stores', (kind) => {
  const stack = useStack(kind, { settings: { providers: { wary: { 'cache-tool-calls': false } } } });

  test.each([
    ['an answer stopped at the token limit', chat, answering({ content: 'Once upon' }, 'length')],
    ['an answer padded with blank lines', chat, { chunks: (usual) => ['\n', '\n\n', ...usual] }],
    ['a stream padded with keep-alives', streamed, { chunks: (usual) => [KEEP_ALIVE, KEEP_ALIVE, ...usual] }],
    ['a stream with CRLF line ends', streamed, replacing('\n', '\r\n')],
    ['a stream of two choices', () => chat({ stream: true, n: 2 }), {}],
    ['a completed Responses stream', streamedResponse, {}],
    ['an answer that talks about an "error"', chat, answering({ content: '{"error":{"message":"an example"}}' })],
    ['binary speech', () => post('/openai/v1/audio/speech', { model: 'tts-1', input: unique() }), {}],
  ])('%s is stored', async (_name, make, script) => {
    stack.provider.always(script);
    await expectStored(stack, make());
  });

  test.each([
    ['a stream with [DONE] and no finish_reason', streamed, endingWith(2, DONE)],
    ['a stream with neither', streamed, endingWith(2)],
    ['a stream whose second choice never finishes', () => chat({ stream: true, n: 2 }), endingWith(2, DONE)],
    ['an error inside a 200', chat, { json: ERROR }],
    ['an error after some text', streamed, endingWith(2, dataEvent(ERROR), DONE)],
    ['an error after finish_reason', streamed, endingWith(1, `event: error\n${dataEvent(ERROR)}`, DONE)],
    ['a stream of only keep-alives', streamed, { chunks: [KEEP_ALIVE, KEEP_ALIVE] }],
    ['only white space', chat, { chunks: ['\n\n', ' \n'] }],
    ['no body', chat, { chunks: [] }],
    ['JSON that is cut short', chat, { chunks: ([body]) => [body.slice(0, -20)] }],
    ['an HTML page', chat, { headers: { 'content-type': 'text/html' }, chunks: ['<h1>Sign in</h1>'] }],
    ['no text and no tool call', chat, answering({ content: '' })],
    ['a refusal', chat, answering({ content: null, refusal: 'I cannot help with that' })],
    ['content_filter', chat, answering({ content: 'So far' }, 'content_filter')],
    ['a streamed content_filter', streamed, replacing('"stop"', '"content_filter"')],
    ['insufficient_system_resource', chat, answering({ content: 'So far' }, 'insufficient_system_resource')],
    ['an unknown finish reason', chat, answering({ content: 'So far' }, 'new_reason')],
    [
      'JSON output stopped at the token limit',
      () => chat({ response_format: { type: 'json_object' } }),
      answering({ content: '{"a":' }, 'length'),
    ],
    ['a Responses stream without its end', streamedResponse, endingWith(1)],
    [
      'a Responses stream that fails',
      streamedResponse,
      endingWith(1, namedEvent({ type: 'response.failed', response: { status: 'failed', ...ERROR } })),
    ],
    ['a Responses reply in progress', responses, replacing('"completed"', '"in_progress"')],
    ['a reply over 8 MB', chat, answering({ content: 'x'.repeat(9 * MB) })],
  ])('%s is delivered and not stored', async (_name, make, script) => {
    stack.provider.always(script);
    await expectNotStored(stack, make());
  });

  test.each([400, 401, 402, 408, 429, 500, 503])('a %i arrives as it was sent, and is not stored', async (status) => {
    stack.provider.always({ status, headers: { 'retry-after': '3', 'x-should-retry': 'false' }, json: ERROR });
    const [reply] = await expectNotStored(stack, chat());
    expect(reply).toMatchObject({ status, headers: { 'retry-after': '3', 'x-should-retry': 'false' } });
  });

  test('a 404 is remembered', async () => {
    stack.provider.always({ status: 404, json: { error: { message: 'No such model', code: 'model_not_found' } } });
    const [, hit] = await expectStored(stack, chat());
    expect(hit.status).toBe(404);
  });

  test('tool calls are stored, unless cache-tool-calls is off', async () => {
    const tools = [{ type: 'function', function: { name: 'weather' } }];
    await expectStored(stack, chat({ tools }));
    await expectNotStored(stack, chat({ tools }, '/wary/v1'));
    await expectStored(stack, chat({}, '/wary/v1'));
  });
});
