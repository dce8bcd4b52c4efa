// Requests that share a key though they are not the same: by masked text, or across credentials.
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { settle } from '../races/clock.ts';
import { testConfig } from '../races/instance.ts';
import { completion, delta, STREAM_END } from '../races/upstream.ts';
import { CHAT, newWorld } from './observed.ts';

const RESPONSES = '/openai/v1/responses';
const response = (text, more) => ({
  id: 'resp_1',
  status: 'completed',
  output: [{ type: 'message', content: [{ type: 'output_text', text }] }],
  ...more,
});

function start(openai, env = {}) {
  const world = newWorld();
  return { ...world, ...world.start({ settings: { providers: { openai } }, env }) };
}

describe('ignore-text', () => {
  const masking = () => start({ 'ignore-text': ['dates', 'uuids', 'agents'] });
  const statuses = async (instance, prompts, more) => {
    const seen = [];
    for (const prompt of prompts) seen.push((await instance.chat(prompt, more)).cache);
    return seen;
  };
  const [MONDAY, TUESDAY] = ['Today is 2027-01-04.', 'Today is 2027-01-05.'];

  test('hits across days, says so, and sends the provider the real text', async () => {
    const instance = masking();
    await instance.chat(MONDAY);
    expect((await instance.chat(TUESDAY)).cacheStatus).toBe('reprise; hit; detail=memory; masked');
    expect(instance.upstream.calls.map(({ json }) => json.messages[0].content)).toEqual([MONDAY]);
    const { requests, same } = await instance.explain(
      ...[MONDAY, TUESDAY].map((content) => ({
        path: CHAT,
        body: { model: 'm', messages: [{ role: 'user', content }] },
      })),
    );
    expect([requests[0].masked, same]).toEqual([[{ path: 'messages.0.content', by: 'dates' }], true]);
  });

  test.each([
    ['as it is', (date) => completion(`It is ${date}.`)],
    ['in other words', (date) => completion(`It is January ${Number(date.slice(-2))}, 2027.`)],
    [
      'in its reasoning',
      (date) => ({ choices: [{ message: { content: 'Yes', reasoning_content: date }, finish_reason: 'stop' }] }),
    ],
  ])('an answer that quotes a date %s is served on that day alone', async (_name, answer) => {
    const instance = masking();
    instance.upstream.respond = (call) => call.reply(answer(/[\d-]{10}/.exec(call.json.messages[0].content)[0]));
    expect(await statuses(instance, [MONDAY, TUESDAY, MONDAY, TUESDAY])).toEqual(['MISS', 'MISS', 'HIT', 'HIT']);
  });

  test('a quote is seen across events, and no other caller reads along', async () => {
    const instance = masking();
    instance.upstream.manual = true;
    const replies = [MONDAY, TUESDAY].map((prompt) => instance.chat(prompt, { stream: true }));
    await expect.poll(() => instance.upstream.calls.length).toBe(2);
    for (const call of instance.upstream.calls) {
      const [source, { content }] = [call.open(), call.json.messages[0]];
      source.write(delta(content.slice(0, -4)) + delta(content.slice(-4)) + STREAM_END);
      source.close();
    }
    await Promise.all(replies);
    instance.upstream.manual = false;
    expect(await statuses(instance, ['Today is 2027-01-06.'], { stream: true })).toEqual(['MISS']);
  });

  test("an agent's second run hits, in another folder and on another day", async () => {
    const instance = masking();
    instance.upstream.respond = (call) => call.reply(response('Done.'));
    const run = (folder, date, id) =>
      instance.send(
        RESPONSES,
        {
          model: 'm',
          store: false,
          prompt_cache_key: id,
          input: [
            { type: 'additional_tools', id, role: 'developer', tools: [] },
            {
              type: 'message',
              id,
              role: 'user',
              content: `<cwd>${folder}</cwd><current_date>${date}</current_date> Notes: ${folder}/NOTES`,
            },
            {
              type: 'function_call_output',
              call_id: 'c',
              output: `Chunk ID: ${id}\nWall time: 0.${id.length} seconds\nok`,
            },
          ],
        },
        { 'thread-id': id },
      );
    expect([
      (await run('/tmp/one', '2027-01-04', 'abc')).cache,
      (await run('/srv/two', '2027-01-05', 'f00d')).cache,
    ]).toEqual(['MISS', 'HIT']);
  });

  test("no rewritten reply holds another caller's value", async () => {
    const caller = fc.record({
      user: fc.uuid(),
      prompt_cache_key: fc.uuid(),
      instructions: fc.uuid().map((id) => `Session ${id}`),
    });
    const holds = async (first, second, stream) => {
      const instance = masking();
      instance.upstream.respond = (call) => {
        const { user, prompt_cache_key, instructions } = call.json;
        const whole = response('Hi', { user, prompt_cache_key, instructions });
        call.reply(
          stream ? `data: ${JSON.stringify({ type: 'response.completed', response: whole })}\n\n` : whole,
          200,
          stream ? { 'content-type': 'text/event-stream' } : {},
        );
      };
      await instance.send(RESPONSES, { model: 'm', input: 'q', stream, ...first });
      const { cache, text } = await instance.send(RESPONSES, { model: 'm', input: 'q', stream, ...second });
      expect(cache).toBe('HIT');
      expect(Object.values(second).every((value) => text.includes(value))).toBe(true);
      expect(
        Object.values(first).filter(
          (value) => text.includes(value) && !JSON.stringify(second).includes(value.slice(-36)),
        ),
      ).toEqual([]);
    };
    await fc.assert(fc.asyncProperty(caller, caller, fc.boolean(), holds), { seed: 13, numRuns: 25 });
  });
});

describe('share', () => {
  const env = { PROXY_TOKENS: 'ann:token-ann,bob:token-bob' };
  const as = (member, key) => ({ 'x-proxy-token': `token-${member}`, authorization: `Bearer ${key}` });
  const CALLERS = [as('ann', 'one'), as('ann', 'two'), as('bob', 'three'), as('bob', 'three')];
  async function hits(instance, body, path = CHAT) {
    const seen = [];
    for (const headers of CALLERS) seen.push((await instance.send(path, body, headers)).cache === 'HIT');
    return seen;
  }
  const question = { model: 'm', messages: [{ role: 'user', content: 'q' }] };
  const OWN = [false, false, false, true];

  test.each([
    ['credential', OWN],
    ['member', [false, true, false, true]],
    ['team', [false, true, true, true]],
  ])('= %s', async (share, expected) => expect(await hits(start({ share }, env), question)).toEqual(expected));

  test.each([
    ['a fine-tune', { ...question, model: 'ft:gpt-4o:acme::1' }],
    ['a file', { model: 'm', messages: [{ role: 'user', content: [{ type: 'file', file: { file_id: 'file-1' } }] }] }],
    ['kept reasoning', { model: 'm', store: false, input: [{ type: 'reasoning', id: 'rs_1' }] }, RESPONSES],
    ['a kept response', { model: 'm', input: 'q' }, RESPONSES],
    ['an earlier response', { model: 'm', input: 'q', store: false, previous_response_id: 'resp_0' }, RESPONSES],
  ])('%s stays with its credential', async (_name, body, path) => {
    const instance = start({ share: 'team' }, env);
    instance.upstream.respond = (call) => call.reply(path ? response('Hi') : completion('Hi'));
    expect(await hits(instance, body, path)).toEqual(OWN);
  });

  test.each([
    ['an id', { ...completion('Hi'), container: { id: 'c' } }, 200],
    ['a fine-tune', { ...completion('Hi'), model: 'gpt-4o.ft-abc' }, 200],
    ['a 404', { error: { message: 'No such model' } }, 404],
  ])('a reply with %s does too', async (_name, reply, status) => {
    const instance = start({ share: 'team' }, env);
    instance.upstream.respond = (call) => call.reply(reply, status);
    expect(await hits(instance, question)).toEqual(OWN);
  });

  test("one key's rate limit is not given to another", async () => {
    const instance = start({ share: 'team' }, env);
    instance.upstream.manual = true;
    const replies = CALLERS.slice(0, 2).map((headers) => instance.send(CHAT, question, headers));
    await expect.poll(() => instance.upstream.calls.length).toBe(1);
    await settle();
    instance.upstream.manual = false;
    instance.upstream.calls[0].reply({ error: {} }, 429);
    expect((await Promise.all(replies)).map(({ status }) => status)).toEqual([429, 200]);
  });

  test('without proxy tokens it is a mistake', () =>
    expect(() => testConfig({ providers: { openai: { share: 'team' } } })).toThrow('PROXY_TOKENS'));
});
