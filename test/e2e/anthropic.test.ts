import Anthropic from '@anthropic-ai/sdk';
import { describe, expect, test } from 'vitest';
import { namedEvent } from '../support/answers/reply.ts';
import { API_KEY, chat, messages, post, said, unique, withFields, withHeaders } from './calls.ts';
import {
  expectBypassed,
  expectNotStored,
  expectSecondRunHits,
  expectSeparate,
  expectShared,
  expectStored,
} from './expectations.ts';
import { HOSTS, useStack } from './stack.ts';

const OVERLOADED = { type: 'error', error: { type: 'overloaded_error', message: 'Overloaded' } };
const stoppedBy = (reason) => ({ chunks: (usual) => usual.map((chunk) => chunk.replace('end_turn', reason)) });

describe.each(HOSTS)('Anthropic Messages on the %s', (kind) => {
  const stack = useStack(kind);
  const sdk = (fetch) =>
    new Anthropic({ apiKey: API_KEY, baseURL: `${stack.host.url}/anthropic`, fetch, maxRetries: 0 });

  test.each([
    ['create', (client, body) => client.messages.create(body)],
    ['stream', (client, body) => client.messages.stream(body).finalMessage()],
    ['beta create', (client, body) => client.beta.messages.create(body)],
  ])("the SDK's %s misses, then hits", async (_name, run) => {
    const { body } = messages();
    const { content } = await expectSecondRunHits(stack, (fetch) => run(sdk(fetch), body));
    expect(content[0].text).toContain(body.messages[0].content);
  });

  test("the SDK's countTokens misses, then hits", async () => {
    const body = { model: 'claude-haiku-4-5', messages: said() };
    const counted = await expectSecondRunHits(stack, (fetch) => sdk(fetch).messages.countTokens(body));
    expect(counted.input_tokens).toBeGreaterThan(0);
  });

  test.each([false, true])('a tool call is stored (stream: %s)', async (stream) => {
    const tools = [{ name: 'weather', input_schema: { type: 'object', properties: { city: { type: 'string' } } } }];
    const [miss] = await expectStored(stack, messages({ tools, stream }));
    expect(miss.text).toContain('tool_use');
  });

  test('the credential, the version and the betas count; metadata does not', async () => {
    const call = messages();
    const changes = [{ 'x-api-key': 'other' }, { 'anthropic-version': '2026-10-21' }, { 'anthropic-beta': 'new' }];
    await expectSeparate(stack, call, ...changes.map((headers) => withHeaders(call, headers)));
    const another = messages({ metadata: { user_id: 'one' } });
    await expectShared(stack, another, withFields(another, { metadata: { user_id: 'two' } }));
  });

  test.each([
    ['a stream without message_stop', true, { chunks: (usual) => usual.slice(0, -1) }],
    ['an error event after some text', true, { chunks: (usual) => [...usual.slice(0, 4), namedEvent(OVERLOADED)] }],
    ['a refusal', false, stoppedBy('refusal')],
    ['a streamed refusal', true, stoppedBy('refusal')],
    ['an unknown stop reason', false, stoppedBy('new_reason')],
    ['a 529', false, { status: 529, json: OVERLOADED }],
  ])('%s is delivered and not stored', async (_name, stream, script) => {
    stack.provider.always(script);
    await expectNotStored(stack, messages({ stream }));
  });

  test.each([
    ['web search', { tools: [{ type: 'web_search_20250305', name: 'web_search' }] }],
    ['code execution', { tools: [{ type: 'code_execution_20250825', name: 'code_execution' }] }],
    ['an MCP server', { mcp_servers: [{ type: 'url', name: 'notes' }] }],
    ['a container', { container: 'container_1' }],
  ])('a call with %s is bypassed', (_name, fields) => expectBypassed(stack, messages(fields)));

  test("DeepSeek's /anthropic and /beta paths are cached", async () => {
    await expectStored(stack, messages({ stream: true }, '/deepseek/anthropic'));
    await expectStored(stack, chat({}, '/deepseek/beta'));
    await expectStored(stack, post('/deepseek/beta/completions', { model: 'deepseek-flash', prompt: unique() }));
    const paths = stack.provider.calls.map(({ path }) => path);
    expect(paths).toEqual(['/anthropic/v1/messages', '/beta/chat/completions', '/beta/completions']);
  });
});
