import { describe, expect, test } from 'vitest';
import { STORES, useDeployment } from './deployment.ts';
import { delta, STREAM_END } from './upstream.ts';

const times = (count, make) => Array.from({ length: count }, make);

describe.each(STORES)('flights on %s', (kind) => {
  const world = useDeployment(kind);

  /** An instance whose timers stop when it is killed, as a cancelled request's do on workerd. */
  function mortal() {
    const timers = [];
    let killing = true;
    const after = (ms, action) => {
      const cancel = world.clock.after(ms, action);
      if (killing) timers.push(cancel);
      return cancel;
    };
    const instance = world.start({ host: { after } });
    const killSoFar = () => {
      killing = false;
      for (const cancel of timers) cancel();
    };
    return { ...instance, killSoFar };
  }

  test('200 calls over two instances make one provider call, even one that takes 40 s', async () => {
    const pair = [world.start(), world.start()];
    world.upstream.manual = true;
    const replies = times(200, (_, index) => pair[index % 2].chat('q'));
    await world.advance(40_000);
    world.upstream.calls[0].answer();
    await world.advance(3000);
    const all = await Promise.all(replies);
    expect(world.upstream.calls).toHaveLength(1);
    expect(new Set(all.map(({ content }) => content))).toEqual(new Set(['answer 1']));
    expect(all.filter(({ cache }) => cache === 'MISS')).toHaveLength(1);
  });

  test('an instance waits a bounded time on a lease, within 50 subrequests, then goes alone', async () => {
    const [a, b] = [world.start(), world.start()];
    world.upstream.manual = true;
    a.chat('q');
    await world.quiet();
    const waiting = b.chat('q');
    await world.advance(60_000);
    world.upstream.calls[1].answer();
    expect((await waiting).content).toBe('answer 2');
    await world.quiet();
    expect(b.link.calls.length + 1).toBeLessThan(45);
  });

  test("a leader's error is its own, and its followers share one second try", async () => {
    const a = world.start();
    world.upstream.manual = true;
    const [leader, ...followers] = times(50, () => a.chat('q'));
    await world.quiet();
    world.upstream.calls[0].reply({ error: { message: 'busy' } }, 503);
    await world.quiet();
    world.upstream.calls[1].answer();
    expect((await leader).status).toBe(503);
    for (const follower of followers) expect((await follower).content).toBe('answer 2');
    expect(world.upstream.calls).toHaveLength(2);
  });

  test('a failed leader frees its lease at once', async () => {
    const [a, b] = [world.start(), world.start()];
    world.upstream.respond = (call) => (call.number === 1 ? call.fail() : call.answer());
    expect((await a.chat('q')).status).toBe(502);
    await world.quiet();
    expect((await b.chat('q')).content).toBe('answer 2');
  });

  test('a leader that is killed without a word does not hang its followers', async () => {
    const a = mortal();
    world.upstream.manual = true;
    a.chat('q');
    await world.quiet();
    a.killSoFar();
    const followers = times(5, () => a.chat('q'));
    await world.advance(5000);
    world.upstream.calls[1].answer();
    for (const follower of followers) expect((await follower).content).toBe('answer 2');
  });

  test('a killed leader of a stream aborts its followers', async () => {
    const a = mortal();
    world.upstream.manual = true;
    a.stream('q');
    await world.quiet();
    world.upstream.calls[0].open().write(delta('half'));
    await world.quiet();
    a.killSoFar();
    const reading = (await a.stream('q')).text().then(
      () => 'whole',
      () => 'aborted',
    );
    await world.advance(5000);
    expect(await reading).toBe('aborted');
  });

  test('with the store down, a crowd still shares a call, and a latecomer does not', async () => {
    const a = world.start();
    a.link.state = 'cut';
    world.upstream.manual = true;
    times(20, () => a.chat('q'));
    await world.advance(1000);
    expect(world.upstream.calls).toHaveLength(1);
    a.chat('q');
    await world.quiet();
    expect(world.upstream.calls).toHaveLength(2);
  });

  test('a stream that lasts 60 s is stored', async () => {
    const a = world.start();
    world.upstream.manual = true;
    const pending = a.stream('q');
    await world.quiet();
    const source = world.upstream.calls[0].open();
    const text = (await pending).text();
    for (let second = 0; second < 60; second += 10) {
      source.write(delta(`${second}`));
      await world.advance(10_000);
    }
    source.write(STREAM_END);
    source.close();
    const first = await text;
    await world.quiet();
    expect(await (await world.start().stream('q')).text()).toBe(first);
  });

  test('a caller that hangs up on the last event still leaves an entry', async () => {
    const a = world.start();
    world.upstream.manual = true;
    const pending = a.stream('q');
    await world.quiet();
    world.upstream.calls[0].open().write(delta('all') + STREAM_END);
    const reader = (await pending).body.getReader();
    await reader.read();
    await reader.cancel();
    await world.quiet();
    expect((await a.stream('q')).headers.get('x-cache-status')).toBe('HIT');
  });
});
