// A Responses answer names its caller, and is kept at the provider under an id that hits share.

import { describe, expect, test } from 'vitest';
import { begin, send } from '../support/client.ts';
import { Gate } from '../support/gate.ts';
import { post, responses, unique, withFields } from './calls.ts';
import { detailOf, endsOf, entryKey, expectSameBytes, expectSeparate, untilInRedis } from './expectations.ts';
import { PAIRS, usePair } from './stack.ts';

const responseIn = ({ json, text }) => json ?? JSON.parse(text.trim().split('data: ').at(-1)).response;
const named = (name) => ({
  user: name,
  safety_identifier: `safe-${name}`,
  prompt_cache_key: `cache-"${name}"`,
  metadata: { name },
});

describe.each(PAIRS.slice(0, 2))('Responses on a %s and a %s', (...kinds) => {
  const pair = usePair(kinds, { settings: { providers: { gateway: {}, told: { 'exclude-fields': ['user'] } } } });
  const asNewAccount = () => {
    const headers = { authorization: `Bearer ${unique('sk')}` };
    return (host, call) => send(host, call, headers);
  };

  test.each([false, true])('a hit shows its own caller, and the store keeps nobody (stream: %s)', async (stream) => {
    const call = responses({ stream, store: false });
    const first = await send(pair.one, withFields(call, named('alice')));
    expectSameBytes(first.bytes, pair.provider.calls[0].reply);
    await untilInRedis(pair.store.redis, first);
    expect(`${await pair.store.redis.bytes(entryKey(first))}`).not.toContain('alice');
    for (const host of [pair.one, pair.other]) {
      const [bob, nobody] = [await send(host, withFields(call, named('bob'))), await send(host, call)];
      expect([bob.cache, bob.text]).toEqual(['HIT', first.text.replaceAll('alice', 'bob')]);
      expect(responseIn(nobody)).toMatchObject({ user: null, prompt_cache_key: null, metadata: {} });
    }
  });

  test("a follower of a live stream never sees its leader's values", async () => {
    const [call, gate] = [responses({ stream: true, store: false }), new Gate()];
    pair.provider.next({ chunks: ([first, ...rest]) => [first.slice(0, 150), gate, first.slice(150), ...rest] });
    const leader = begin(pair.one, withFields(call, named('alice')));
    await gate.reached;
    const followers = [withFields(call, named('bob')), call].map((own) => begin(pair.one, own));
    await Promise.all(followers.map(({ head }) => head));
    gate.open();
    const [alice, bob, nobody] = await endsOf([leader, ...followers]);
    expect(bob.text).toBe(alice.text.replaceAll('alice', 'bob'));
    expect(nobody).toMatchObject({ cache: 'HIT', whole: true, text: expect.not.stringContaining('alice') });
  });

  test('metadata counts where the answer is kept, and user for a gateway unless it is excluded', async () => {
    const stack = { provider: pair.provider, host: pair.one };
    const call = responses();
    await expectSeparate(stack, ...['a', 'b'].map((name) => withFields(call, { metadata: { name } })));
    const to = (provider, user) => ({ ...withFields(call, { user }), path: `/${provider}/v1/responses` });
    await expectSeparate(stack, to('gateway', 'a'), to('gateway', 'b'), to('told', 'a'));
    expect(await send(pair.one, to('told', 'b'))).toMatchObject({ cache: 'HIT', json: { user: 'b' } });
  });

  test('fetching a shared id does not show the first caller', async () => {
    const first = await send(pair.one, responses(named('alice')));
    pair.provider.next({ json: first.json });
    const { json } = await send(pair.other, post(`/openai/v1/responses/${first.json.id}`));
    expect(json).toEqual({ ...first.json, user: null, safety_identifier: null, prompt_cache_key: null });
  });

  const gone = (id) => ({
    status: 400,
    json: { error: { message: `Previous response with id '${id}' not found.`, code: 'previous_response_not_found' } },
  });

  test.each([
    ['deletes one', (as, id) => as(pair.one, { path: `/openai/v1/responses/${id}`, method: 'DELETE' })],
    [
      'cannot continue one',
      (as, id) => {
        pair.provider.next(gone(id));
        return as(pair.one, responses({ previous_response_id: id }));
      },
    ],
    [
      'cannot fetch one',
      (as, id) => {
        pair.provider.next({ status: 404 });
        return as(pair.one, { path: `/openai/v1/responses/${id}` });
      },
    ],
  ])('a credential that %s gets ids of its own from then on, and others keep their hits', async (_name, lose) => {
    const [as, other] = [asNewAccount(), asNewAccount()];
    const [call, unkept] = [responses(), responses({ store: false })];
    const first = await as(pair.one, call);
    const next = responses({ previous_response_id: first.json.id, store: false });
    for (const reply of [first, await as(pair.one, next), await as(pair.one, unkept), await other(pair.one, call)])
      await untilInRedis(pair.store.redis, reply);
    await lose(as, first.json.id);

    const again = [await as(pair.one, call), await as(pair.one, call), await as(pair.other, call)];
    expect(again.map(detailOf)).toEqual(Array(3).fill('own-id'));
    expect(new Set([first, ...again].map(({ json }) => json.id)).size).toBe(4);
    const replies = [await as(pair.one, next), await as(pair.one, unkept), await other(pair.one, call)];
    expect(replies.map(({ cache }) => cache)).toEqual(['MISS', 'HIT', 'HIT']);
  });

  test('an id that was never served costs no hit', async () => {
    const [as, call] = [asNewAccount(), responses()];
    await as(pair.one, call);
    pair.provider.next(gone('resp_mistyped'));
    expect((await as(pair.one, responses({ previous_response_id: 'resp_mistyped' }))).status).toBe(400);
    expect((await as(pair.one, call)).cache).toBe('HIT');
  });
});
