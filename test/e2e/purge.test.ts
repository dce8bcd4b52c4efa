import { describe, expect, test } from 'vitest';
import { begin, send } from '../support/client.ts';
import { Gate } from '../support/gate.ts';
import { ADMIN_TOKEN } from '../support/hosts.ts';
import { chat, gemini, MB, purge, unique, withHeaders } from './calls.ts';
import { entryKey, expectError, expectStored, purgeNow, statusOf, untilInRedis, warm } from './expectations.ts';
import { DEPLOYMENTS, HOSTS, ON_REDIS, ownStack, useStack } from './stack.ts';

const tagged = (tags) => withHeaders(chat(), { 'x-cache-tags': tags });
const manyTags = (count) => Array.from({ length: count }, () => unique('tag'));

describe.each(DEPLOYMENTS)('a purge on the %s with %s', (kind, store) => {
  const stack = useStack(kind, { store });

  async function expectPurged(call, targetsFor) {
    const bystander = chat();
    await warm(stack.host, bystander);
    const old = await warm(stack.host, call);
    expect(await purgeNow(stack.host, targetsFor(old))).toMatchObject({ requested: 1, applied: 1 });
    await expectStored(stack, call);
    expect(await statusOf(stack.host, bystander)).toBe('HIT');
  }

  test.each([
    ['key', chat, ({ key }) => ({ keys: [key] })],
    ['tag', () => tagged('news, sport'), () => ({ tags: ['sport'] })],
    ['namespace', () => withHeaders(chat(), { 'x-cache-namespace': 'tenant' }), () => ({ namespaces: ['tenant'] })],
    ['model', () => chat({ model: 'gpt-old' }), () => ({ models: ['gpt-old'] })],
    ['a model named in the path', gemini, () => ({ models: ['gemini-2.5-flash'] })],
    ['provider', () => chat({}, '/deepseek'), () => ({ providers: ['deepseek'] })],
  ])('by %s ends that entry and no other', (_name, make, targetsFor) => expectPurged(make(), targetsFor));

  test('of everything ends every entry, and holds over a restart', async () => {
    const calls = [chat(), chat({ stream: true }, '/deepseek')];
    for (const call of calls) await warm(stack.host, call);
    await purgeNow(stack.host, { all: true });
    await expectStored(stack, calls[0]);
    await stack.host.restart();
    await expectStored(stack, calls[1]);
  });

  test('by tag also binds a reader with that tag, though the entry was written without it', async () => {
    const [call, tag] = [chat(), unique('tag')];
    await warm(stack.host, call);
    await purgeNow(stack.host, { tags: [tag] });
    expect(await statusOf(stack.host, call, { 'x-cache-tags': tag })).toBe('MISS');
  });

  test('clears a remembered 404', async () => {
    const call = chat();
    stack.provider.next({ status: 404, json: { error: { code: 'model_not_found' } } });
    const { key } = await warm(stack.host, call);
    await purgeNow(stack.host, { keys: [key] });
    expect(await send(stack.host, call)).toMatchObject({ status: 200, cache: 'MISS' });
  });

  test('during a provider call keeps later requests out of that flight, and its answer is never served', async () => {
    const [tag, gate] = [unique('tag'), new Gate()];
    const call = tagged(tag);
    stack.provider.next({ before: gate });
    const early = begin(stack.host, call);
    await gate.reached;
    await purgeNow(stack.host, { tags: [tag] });
    const later = await send(stack.host, call);
    expect(later.cache).toBe('MISS');
    gate.open();
    const old = await early.ended;
    expect(old).toMatchObject({ status: 200, whole: true });
    for (let count = 0; count < 5; count++) expect((await send(stack.host, call)).text).not.toBe(old.text);
  });

  test('of 10,000 targets applies them all, and unrelated entries keep hitting', async () => {
    const tags = manyTags(10_000);
    const calls = [tagged(tags[0]), tagged(tags.at(-1)), tagged('unrelated')];
    for (const call of calls) await warm(stack.host, call);
    expect(await purgeNow(stack.host, { tags })).toMatchObject({ requested: 10_000, applied: 10_000 });
    expect(await Promise.all(calls.map((call) => statusOf(stack.host, call)))).toEqual(['MISS', 'MISS', 'HIT']);
  });
});

describe.each(ON_REDIS)('the bytes in Redis, after a purge on the %s', (kind, store) => {
  const stack = useStack(kind, { store });

  test('are deleted for a key at once, and for other targets by erase', async () => {
    const { redis } = stack.store;
    const replies = [];
    for (const call of [chat(), tagged('secret'), chat()]) replies.push(await send(stack.host, call));
    for (const reply of replies) await untilInRedis(redis, reply);
    const present = () => Promise.all(replies.map((reply) => redis.client.exists(entryKey(reply))));

    await purgeNow(stack.host, { keys: [replies[0].key] });
    expect(await present()).toEqual([0, 1, 1]);
    await purgeNow(stack.host, { tags: ['secret'], erase: true });
    await expect.poll(present).toEqual([0, 0, 1]);
  });
});

describe.each(HOSTS)('a purge that the %s refuses', (kind) => {
  const stack = useStack(kind);
  const withKept = (more) => ({ tags: ['kept'], ...more });

  test.each([
    ['not JSON', '{"tags":["kept"]', 400, /JSON/],
    ['no body', '', 400, /JSON|empty/],
    ['a list', ['kept'], 400, /object/],
    ['no target', {}, 400, /target|nothing|empty/i],
    ['only empty lists', { keys: [], all: false }, 400, /target|nothing|empty/i],
    ['an unknown field', withKept({ tag: ['other'] }), 400, /tag/],
    ['a string for a list', withKept({ models: 'gpt' }), 400, /models/],
    ['a key that is no key', withKept({ keys: ['*'] }), 400, /keys/],
    ['"all" as a string', withKept({ all: 'false' }), 400, /all/],
    ['10,001 targets', withKept({ models: manyTags(10_000) }), expect.toBeOneOf([400, 413]), /10,?000/],
    ['a 20 MB body', withKept({ models: ['x'.repeat(20 * MB)] }), 413, /./],
  ])('%s names the cause and purges nothing', async (_name, body, status, cause) => {
    const call = tagged('kept');
    await warm(stack.host, call);
    expect(expectError(await send(stack.host, purge(body)), status)).toMatch(cause);
    expect(await statusOf(stack.host, call)).toBe('HIT');
  });

  test.each([undefined, 'Bearer wrong', `Bearer ${ADMIN_TOKEN}x`, `Bearer ${ADMIN_TOKEN.slice(0, -1)}`])(
    'with Authorization %s is a 401',
    async (authorization) => {
      const call = chat();
      await warm(stack.host, call);
      expectError(await send(stack.host, purge({ all: true }), { authorization }), 401);
      expect(await statusOf(stack.host, call)).toBe('HIT');
    },
  );
});

test.each([undefined, ''])('the admin API of a worker is closed when ADMIN_TOKEN is %j', async (token) => {
  const { host } = await ownStack('worker', { env: { ADMIN_TOKEN: token } });
  for (const authorization of [undefined, 'Bearer ', 'Bearer undefined']) {
    expectError(await send(host, purge({ all: true }), { authorization }), expect.toBeOneOf([401, 403]));
  }
});
