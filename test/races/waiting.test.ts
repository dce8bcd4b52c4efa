// A caller fares about as well as with no proxy, whatever becomes of the call that it waits for.
import { describe, expect, test } from 'vitest';
import { STORES, useDeployment } from './deployment.ts';
import { completion, delta, STREAM_END } from './upstream.ts';

const times = (count, make) => Array.from({ length: count }, make);
const RETRY = { 'x-stainless-retry-count': '1' };
const REFRESH = { 'cache-control': 'no-cache' };
const contentsOf = async (replies) => (await Promise.all(replies)).map(({ content }) => content);

describe.each(STORES)('waiting on %s', (kind) => {
  const world = useDeployment(kind);
  const call = (number) => world.upstream.calls[number - 1];

  function start(host) {
    world.upstream.manual = true;
    return world.start({ host });
  }

  async function expectCalls(count) {
    await world.quiet();
    expect(world.upstream.calls).toHaveLength(count);
  }

  test('where streams have no signal, one whose caller leaves before its head is given up', async () => {
    const a = start({ pipe: (source) => source });
    const caller = new AbortController();
    const reply = a.stream('q', { signal: caller.signal });
    await expectCalls(1);
    expect(call(1).init.signal).toBeUndefined();
    caller.abort();
    await reply;
    await world.advance(1000);
    expect(a.events).toContainEqual(expect.objectContaining({ type: 'provider-call', notStored: 'cancelled' }));
  });

  describe.each(['the same', 'another'])(
    'a retry on %s instance does not wait for the call that it retries',
    (where) => {
      test.each([
        ['it says that it is one', { retryHeaders: RETRY }],
        ['its first try hung up', { hangsUp: true }],
        ['its first try got only keep-alive lines', { hangsUp: true, keepsAlive: true }],
        ['it is late, where a disconnect would not show', { host: { missesDisconnects: true } }],
      ])('if %s', async (_name, { retryHeaders, hangsUp, keepsAlive, host }) => {
        const a = start(host);
        const b = where === 'another' ? start(host) : a;
        const timeout = new AbortController();
        a.chat('q', {}, {}, timeout.signal).catch(() => {});
        await world.quiet();
        const follower = a.chat('q');
        if (keepsAlive) call(1).open('application/json').write('\n');
        await world.advance(1000);
        if (hangsUp) timeout.abort();
        await world.quiet();

        const retry = b.chat('q', retryHeaders);
        await expectCalls(2);
        call(2).answer();
        expect(await retry).toMatchObject({ cache: 'MISS', content: 'answer 2' });
        await world.advance(where === 'another' ? 1000 : 0);
        expect(await follower).toMatchObject({ cache: 'HIT', content: 'answer 2' });
      });
    },
  );

  test.each([0, 1, 2])("a follower's retry waits for that call on no instance: %i", async (where) => {
    const instances = times(3, () => start());
    const [a, b] = instances;
    const timeout = new AbortController();
    a.chat('q');
    await world.quiet();
    b.chat('q', {}, {}, timeout.signal);
    await world.advance(2000);
    // With no pause, so that it may overtake the news.
    timeout.abort();
    instances[where].chat('q');
    await world.quiet();
    await world.advance(200);
    await expectCalls(2);
  });

  test.each([
    ['a lone retry', {}],
    ['a lone marked retry', RETRY],
  ])('the late answer of another instance serves %s', async (_name, headers) => {
    const [a, b] = times(2, () => start());
    const timeout = new AbortController();
    a.chat('q', {}, {}, timeout.signal);
    await world.advance(1000);
    timeout.abort();
    await world.quiet();
    const retry = b.chat('q', headers);
    await expectCalls(2);
    call(1).answer();
    await world.advance(1000);
    expect((await retry).content).toBe('answer 1');
  });

  test.each(['the same', 'another'])(
    'where no disconnect would show, a latecomer on %s instance waits until a call is overdue for its model',
    async (where) => {
      const a = start({ missesDisconnects: true });
      const b = where === 'another' ? start({ missesDisconnects: true }) : a;
      times(16, (_, number) => b.chat(`usual ${number}`));
      await world.advance(4000);
      for (const usual of world.upstream.calls) usual.answer();
      a.chat('q');
      await world.advance(2000);
      b.chat('q');
      await world.advance(2900);
      await expectCalls(17);
      await world.advance(100);
      await expectCalls(18);
    },
  );

  test('a latecomer joins where a disconnect would show, and a crowd joins anywhere', async () => {
    const [seeing, blind] = [start(), start({ missesDisconnects: true })];
    seeing.chat('p');
    for (let count = 0; count < 6; count++) {
      blind.chat('q');
      await world.advance(300);
    }
    await world.advance(20_000);
    seeing.chat('p');
    await expectCalls(2);
  });

  test('a crowd of retries makes one call', async () => {
    const a = start();
    a.chat('q');
    await world.advance(1000);
    times(20, () => a.chat('q', RETRY));
    await expectCalls(2);
  });

  test.each([1, 2])('the answer of call %i serves all who wait, and stands when the other comes', async (first) => {
    const a = start();
    const waiting = times(3, () => a.chat('q'));
    await world.advance(1000);
    waiting.push(a.chat('q', RETRY));
    await expectCalls(2);
    call(first).answer();
    const replies = await Promise.all(waiting);
    expect(await contentsOf(replies)).toEqual(Array(4).fill(`answer ${first}`));
    // Both leaders paid for a call.
    expect(replies.map(({ cache }) => cache)).toEqual(['MISS', 'HIT', 'HIT', 'MISS']);
    call(3 - first).answer();
    await world.quiet();
    expect((await start().chat('q')).content).toBe(`answer ${first}`);
  });

  test('an answer that comes after its caller and its retry have given up is stored', async () => {
    const a = start();
    const timeout = new AbortController();
    a.chat('q', {}, {}, timeout.signal);
    await world.advance(1000);
    timeout.abort();
    const retry = a.chat('q');
    await expectCalls(2);
    call(2).fail();
    expect((await retry).status).toBe(502);
    await world.advance(600_000);
    call(1).answer();
    await world.quiet();
    expect(await start().chat('q')).toMatchObject({ cache: 'HIT', content: 'answer 1' });
  });

  test('followers try once more after 45 s and alone after 4 min more, and keep-alive lines prolong neither', async () => {
    const a = start();
    times(5, () => a.chat('q'));
    await world.quiet();
    const source = call(1).open('application/json');
    for (let second = 0; second < 44; second += 11) {
      source.write('\n');
      await world.advance(11_000);
    }
    await expectCalls(1);
    await world.advance(1000);
    await expectCalls(2);
    await world.advance(239_000);
    await expectCalls(2);
    await world.advance(1000);
    await expectCalls(5);
  });

  test('one that has begun a call of its own still gets the first answer, through any keep-alive lines', async () => {
    const a = start();
    const replies = times(3, () => a.chat('q'));
    await world.advance(45_000);
    call(2).open('application/json').write('\n');
    await world.advance(5000);
    call(1).answer();
    expect(await contentsOf(replies)).toEqual(Array(3).fill('answer 1'));
    await world.quiet();
    expect(call(2).init.signal.aborted).toBe(true);
  });

  test("a hung batch keeps no room from its retry, and its waiters get another instance's vectors", async () => {
    world.upstream.manual = true;
    const [a, b] = times(2, () => world.start({ settings: { 'buffer-mb': 1 } }));
    const input = times(40, (_, index) => `input ${index}`);
    const embed = (instance, headers, more) =>
      instance.request('/openai/v1/embeddings', { body: { model: 'm', input, ...more }, headers });
    const waiting = times(2, () => embed(a));
    await world.advance(1500);
    embed(a, {}, { model: 'other' });
    await expectCalls(2);
    embed(b, RETRY);
    await expectCalls(3);
    call(3).reply({ data: input.map((_, index) => ({ index, embedding: [index + 1] })) });
    await world.advance(1000);
    for (const { json } of await Promise.all(waiting)) expect(json.data[39].embedding).toEqual([40]);
  });

  test('a call that nobody waits for is given up after 15 minutes', async () => {
    const timeout = new AbortController();
    start().chat('q', {}, {}, timeout.signal);
    await world.quiet();
    timeout.abort();
    await world.advance(899_000);
    expect(call(1).init.signal.aborted).toBe(false);
    await world.advance(2000);
    expect(call(1).init.signal.aborted).toBe(true);
  });

  test('a follower that states its time-out keeps half of it', async () => {
    const a = start();
    a.chat('q');
    a.chat('q', { 'x-stainless-timeout': '10' });
    await world.advance(4900);
    await expectCalls(1);
    await world.advance(100);
    await expectCalls(2);
  });

  test.each([
    ['a 503', (failing) => failing.reply({ error: {} }, 503), 503],
    ['no answer', (failing) => failing.fail(), 502],
    ['an error inside a 200', (failing) => failing.reply({ error: { message: 'busy' } }), 200],
  ])('after %s twice, everyone has been answered', async (_name, fail, status) => {
    const a = start();
    const replies = times(6, () => a.chat('q'));
    for (const number of [1, 2]) {
      await expectCalls(number);
      fail(call(number));
    }
    expect(await Promise.all(replies)).toMatchObject(Array(6).fill({ status, cache: 'MISS' }));
    await expectCalls(2);
  });

  test.each([
    ['a refusal', { choices: [{ message: { content: 'no' }, finish_reason: 'content_filter' }] }, 200],
    ['a 400, which may be about a field that the key leaves out', { error: {} }, 400],
  ])('after %s, all call at once', async (_name, body, status) => {
    const a = start();
    times(6, () => a.chat('q'));
    await world.quiet();
    call(1).reply(body, status);
    await expectCalls(6);
  });

  test.each([503, 400, 200])('across instances too, nobody waits for a third call after a %i', async (status) => {
    const [a, b, c] = times(3, () => start());
    const replies = [a.chat('q')];
    await world.quiet();
    replies.push(...times(3, () => b.chat('q')), ...times(3, () => c.chat('q')));
    await world.quiet();
    call(1).reply(completion(''), status);
    await world.advance(100);
    await expectCalls(3);
    for (const number of [2, 3]) call(number).reply(completion(''), status);
    expect(await Promise.all(replies)).toMatchObject(Array(7).fill({ status }));
  });

  test("a second call's 400 goes to those who sent the very same, and to no other", async () => {
    const a = start();
    const replies = times(3, () => a.chat('q'));
    await world.quiet();
    const other = a.chat('q', {}, { request_id: 'other' });
    await world.quiet();
    call(1).reply({ error: {} }, 503);
    await expectCalls(2);
    call(2).reply({ error: {} }, 400);
    expect((await Promise.all(replies)).map(({ status }) => status)).toEqual([503, 400, 400]);
    await expectCalls(3);
    call(3).answer();
    expect((await other).status).toBe(200);
  });

  test('a latecomer gets no unstored answer from before a purge', async () => {
    const [a, b] = times(2, () => start());
    a.chat('q');
    await world.quiet();
    b.chat('q');
    await world.quiet();
    call(1).reply({ error: {} }, 503);
    await world.advance(1000);
    await b.purge({ all: true });
    b.chat('q');
    await world.quiet();
    call(2).reply(completion(''));
    await expectCalls(3);
  });

  test('a stream is not followed past a purge of the model that its events name', async () => {
    const a = start();
    a.stream('q');
    await world.quiet();
    call(1).open().write(delta('one').replace('{', '{"model":"m-dated",'));
    await a.purge({ models: ['m-dated'] });
    a.stream('q');
    await expectCalls(2);
  });

  test('a follower whose prompt differs in masked text does not wait for a hung call twice', async () => {
    world.upstream.manual = true;
    const a = world.start({ settings: { providers: { openai: { 'ignore-text': ['dates'] } } } });
    a.chat('On 2027-01-01');
    await world.quiet();
    a.chat('On 2027-01-02');
    await world.advance(45_000);
    await expectCalls(2);
  });

  const ERROR_EVENT = 'data: {"error":{"message":"busy"}}\n\n';

  test('followers do not begin a stream whose first word is an error, and share another call', async () => {
    const a = start();
    const replies = times(3, () => a.chat('q', {}, { stream: true }));
    await world.quiet();
    const source = call(1).open();
    for (const chunk of [': keep-alive\n\n', ERROR_EVENT, 'data: [DONE]\n\n']) {
      source.write(chunk);
      await world.quiet();
    }
    source.close();
    await expectCalls(2);
    call(2).reply(delta('fine') + STREAM_END, 200, { 'content-type': 'text/event-stream' });
    expect((await Promise.all(replies)).map(({ text }) => text.includes('fine'))).toEqual([false, true, true]);
  });

  test('a stream that ends in an error is no hit and no saving for its followers', async () => {
    const a = start();
    const replies = times(2, () => a.chat('q', {}, { stream: true }));
    await world.quiet();
    const source = call(1).open();
    source.write(delta('one'));
    await world.quiet();
    source.write(ERROR_EVENT);
    source.close();
    expect((await Promise.all(replies)).map(({ text }) => text)).toEqual(Array(2).fill(delta('one') + ERROR_EVENT));
    await world.quiet();
    expect(a.count('saved')).toBe(0);
    expect(a.events).toContainEqual(expect.objectContaining({ cache: 'HIT', ending: 'cut' }));
  });

  test('a batch does not wait for streams that fill the buffers, and hits', async () => {
    const a = world.start({ settings: { 'buffer-mb': 1, 'memory-mb': 0 } });
    const embed = (input) => a.request('/openai/v1/embeddings', { body: { model: 'm', input } });
    const known = times(4, (_, index) => `input ${index}`);
    world.upstream.respond = (asked) =>
      asked.reply({ data: asked.json.input.map((_, index) => ({ index, embedding: [index + 1] })) });
    await embed(known);
    await world.quiet();
    world.upstream.manual = true;
    a.stream('q');
    await expectCalls(2);
    call(2)
      .open()
      .write(delta('x'.repeat(880_000)));
    await world.quiet();
    world.upstream.manual = false;
    expect((await embed(known)).cache).toBe('HIT');
    expect((await embed(times(20, (_, index) => `new ${index}`))).detail).toBe('buffers-full');
  });

  test.each([false, true])('200 calls share one 429, which is not remembered (stream: %s)', async (stream) => {
    const a = start();
    const replies = times(200, () => a.chat('q', {}, { stream }));
    await world.quiet();
    call(1).reply({ error: { code: 'rate' } }, 429, { 'retry-after': '7', 'openai-organization': 'own' });
    const [, ...followers] = await Promise.all(replies);
    for (const { status, cache, headers, json } of followers) {
      const seen = [status, cache, headers.get('retry-after'), headers.has('openai-organization'), json.error.code];
      expect(seen).toEqual([429, 'MISS', '7', false, 'rate']);
    }
    await expectCalls(1);
    a.chat('q', {}, { stream });
    await expectCalls(2);
  });

  test('a retry joins a stream that moves, and not one that only keeps alive', async () => {
    const a = start();
    a.stream('q');
    await world.quiet();
    const source = call(1).open();
    source.write(delta('one'));
    await world.advance(1000);
    const joining = a.stream('q', { headers: RETRY });
    await world.quiet();
    source.write(delta('two'));
    expect((await joining).headers.get('x-cache-status')).toBe('HIT');

    a.stream('q', { headers: RETRY });
    await world.quiet();
    source.write(': keep-alive\n\nevent: ping\ndata: {"type": "ping"}\n\n');
    source.write('data: {"type":"ping"}\n\n');
    await world.advance(400);
    await expectCalls(2);
  });

  test('a stream that falls silent cuts off its followers after five minutes, and not its leader', async () => {
    const a = start();
    const pending = times(2, () => a.stream('q'));
    await world.quiet();
    const source = call(1).open();
    source.write(delta('one'));
    const [leader, follower] = (await Promise.all(pending)).map((response) => response.text().catch(() => 'cut'));
    await world.advance(302_000);
    expect(await follower).toBe('cut');
    source.write(STREAM_END);
    source.close();
    expect(await leader).toBe(delta('one') + STREAM_END);
  });

  describe.each(['the same', 'another'])('a later refresh on %s instance stands', (where) => {
    const answer = (number, stream) => {
      if (!stream) return call(number).answer();
      call(number).reply(delta(`answer ${number}`) + STREAM_END, 200, { 'content-type': 'text/event-stream' });
    };

    test.each([
      ['a refresh', false, REFRESH],
      ['a streamed refresh', true, REFRESH],
      ['a streamed miss', true, {}],
    ])('when %s that began earlier ends last', async (_name, stream, headers) => {
      const a = start();
      const b = where === 'another' ? start() : a;
      if (headers === REFRESH) {
        a.chat('q', {}, { stream });
        await world.quiet();
        answer(1, stream);
        await world.quiet();
      }
      const older = a.chat('q', headers, { stream });
      await world.quiet();
      const newer = b.chat('q', REFRESH, { stream });
      await world.quiet();
      const last = world.upstream.calls.length;
      answer(last, stream);
      await newer;
      await world.quiet();
      answer(last - 1, stream);
      expect((await older).text).toContain(`answer ${last - 1}`);
      await world.advance(where === 'another' ? 1000 : 0);
      for (const instance of [a, b, start()]) {
        expect(await instance.chat('q', {}, { stream })).toMatchObject({
          cache: 'HIT',
          text: expect.stringContaining(`answer ${last}`),
        });
      }
    });
  });

  test('a refresh that fails leaves the entry', async () => {
    const a = world.start();
    await a.chat('q');
    world.upstream.respond = (failing) => failing.fail();
    expect((await a.chat('q', REFRESH)).status).toBe(502);
    expect(await a.chat('q')).toMatchObject({ cache: 'HIT', content: 'answer 1' });
  });
});
