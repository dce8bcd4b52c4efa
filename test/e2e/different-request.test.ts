// Requests that could have different answers never share an entry.
import { describe, expect, test } from 'vitest';
import { send } from '../support/client.ts';
import { chat, responses, said, unique, withFields, withHeaders, withText } from './calls.ts';
import { expectSeparate } from './expectations.ts';
import { HOSTS, useStack } from './stack.ts';

const settings = {
  providers: {
    openai: { 'exclude-fields': ['request_id', 'created_at', 'user'] },
    audited: { 'keep-fields': ['user'] },
  },
};

const schema = (properties) =>
  `"response_format":{"type":"json_schema","json_schema":{"name":"out","schema":{"properties":${properties}}}}`;
const tool = (properties) =>
  `"tools":[{"type":"function","function":{"name":"f","parameters":{"properties":${properties}}}}]`;

describe.each(HOSTS)('a different request on the %s', (kind) => {
  const stack = useStack(kind, { settings });

  test.each([
    ['reasoning_effort', '"reasoning_effort":"low"', '"reasoning_effort":"high"'],
    ['a field that we have never seen', '"x_new":1', '"x_new":2'],
    ['the order of properties', schema('{"reasoning":{},"answer":{}}'), schema('{"answer":{},"reasoning":{}}')],
    ['the order of integer-like properties', schema('{"2":{},"1":{}}'), schema('{"1":{},"2":{}}')],
    [
      'an excluded name inside a tool',
      tool('{"created_at":{"type":"string"}}'),
      tool('{"created_at":{"type":"number"}}'),
    ],
    ['an integer past 2^53', '"seed":9007199254740992', '"seed":9007199254740993'],
    ['a number past the largest float', '"x":1e400', '"x":2e400'],
    ['a lone surrogate', '"x":"\\ud800"', '"x":"\\ud801"'],
    ['__proto__', '"__proto__":{"x":1}', '"__proto__":{"x":2}'],
    ['the order of a list', '"stop":["a","b"]', '"stop":["b","a"]'],
    ["a field on another provider's list", '"trace_id":1', '"trace_id":2'],
  ])('differing only in %s, and each arrives intact', async (_name, first, second) => {
    const call = chat();
    const calls = [withText(call, first), withText(call, second)];
    await expectSeparate(stack, ...calls);
    expect(stack.provider.calls.map(({ bytes }) => bytes.toString())).toEqual(calls.map(({ body }) => body));
  });

  test('with the ids of two tool results swapped', async () => {
    const asked = said();
    const results = (...ids) => ids.map((id, index) => ({ role: 'tool', tool_call_id: id, content: `${index}` }));
    const calls = [results('a', 'b'), results('b', 'a')].map((rest) => chat({ messages: [...asked, ...rest] }));
    await expectSeparate(stack, ...calls);
  });

  test('with another prompt beside a null field', () =>
    expectSeparate(stack, chat({ stop: null }), chat({ stop: null })));

  test('differing in the last byte of a 40 KB prompt', async () => {
    const start = unique().padEnd(40_000, '.');
    await expectSeparate(stack, chat({ messages: said(`${start}a`) }), chat({ messages: said(`${start}b`) }));
  });

  test('with another Cyrillic word in Windows-1251', async () => {
    const bodyWith = (word) => Buffer.from(JSON.stringify(chat({ messages: said(word) }).body), 'latin1');
    const bodies = [bodyWith('\xea\xee\xf2'), bodyWith('\xe4\xee\xec')];
    for (const body of bodies) expect((await send(stack.host, { ...chat(), body })).cache).toBe('BYPASS');
    expect(stack.provider.calls.map(({ bytes }) => bytes)).toEqual(bodies);
  });

  test('with another key, project or unknown header, or with no key', async () => {
    const call = chat();
    const changes = [
      { authorization: 'Bearer other' },
      { 'openai-project': 'p' },
      { 'api-key': 'k' },
      { authorization: undefined },
    ];
    await expectSeparate(stack, call, ...changes.map((headers) => withHeaders(call, headers)));
  });

  // A repeat is known by a fingerprint, which each host takes in its own way for each of these sizes.
  test.each([300, 3000, 12_000, 70_000])('in one letter of %i, when both are repeats', async (length) => {
    const text = unique().padEnd(length, 'a');
    const changedAt = (at) => `${text.slice(0, at)}B${text.slice(at + 1)}`;
    const texts = [text, ...[0, length >> 1, length - 1].map(changedAt)];
    const plain = texts.map((content) => chat({ messages: said(content) }));
    const calls = [...plain, withHeaders(plain[0], { authorization: 'Bearer sk-another' })];
    const keysOf = async (more) =>
      (await Promise.all(calls.map((call) => send(stack.host, withFields(call, more))))).map(({ key }) => key);
    const keys = await keysOf({});
    expect(new Set(keys).size).toBe(calls.length);
    for (const request_id of [undefined, undefined, 'one', 'one', 'one', 'two', 3])
      expect(await keysOf({ request_id })).toEqual(keys);
  });

  test('to another provider, path or query', async () => {
    const call = chat();
    const paths = ['/deepseek/v1/chat/completions', '/openai/v2/chat/completions', `${call.path}?api-version=1`];
    await expectSeparate(stack, call, ...paths.map((path) => ({ ...call, path })));
  });

  test('as a stream, as JSON, and with include_usage, whichever comes first', async () => {
    const forms = [{}, { stream: true }, { stream: true, stream_options: { include_usage: true } }];
    for (const order of [forms, forms.toReversed()]) {
      const call = chat();
      await expectSeparate(stack, ...order.map((fields) => withFields(call, fields)));
    }
  });

  test.each([
    ['Responses instructions', responses, 'instructions'],
    ["DeepSeek's user_id", () => chat({}, '/deepseek'), 'user_id'],
    ['a built-in exclusion that keep-fields puts back', () => chat({}, '/audited/v1'), 'user'],
  ])('differing only in %s', async (_name, make, field) => {
    const call = make();
    await expectSeparate(stack, withFields(call, { [field]: 'one' }), withFields(call, { [field]: 'two' }));
  });
});
