import { describe, expect, test } from 'vitest';
import { dataEvent } from '../support/answers/reply.ts';
import { begin, send } from '../support/client.ts';
import { Gate } from '../support/gate.ts';
import { RESET } from '../support/provider.ts';
import { afterFirstChunk, chat, dripping, HEALTH, halfway } from './calls.ts';
import { crowd, endsOf, expectSameBytes, isCollapsed, untilCached, untilCancelled } from './expectations.ts';
import { DEPLOYMENTS, HOSTS, useStack } from './stack.ts';

/** Starts a leader, holds its provider call at the gate that `scriptWith` places, and starts followers. */
async function flight({ host, provider }, call, scriptWith, count = 3) {
  const gate = new Gate();
  provider.next(scriptWith(gate));
  const leader = begin(host, call);
  await gate.reached;
  return { gate, leader, followers: await crowd(host, call, count) };
}

const untilAllRead = (callers) => expect.poll(() => callers.every((caller) => caller.text() !== '')).toBe(true);

function expectAllWhole(replies, bytes) {
  for (const reply of replies) {
    expect(reply).toMatchObject({ status: 200, whole: true });
    expectSameBytes(reply.bytes, bytes);
  }
}

describe.each(DEPLOYMENTS)('200 identical calls at once on the %s with %s', (kind, store) => {
  const stack = useStack(kind, { store });

  test.each([false, true])('make one provider call (stream: %s)', async (stream) => {
    const gate = new Gate();
    stack.provider.always({ before: gate });
    const callers = await crowd(stack.host, chat({ stream }), 200);
    await gate.reached;
    gate.open();
    const replies = await endsOf(callers);
    expect(stack.provider.calls).toHaveLength(1);
    expectAllWhole(replies, stack.provider.calls[0].reply);
    expect(replies.map(({ cache }) => cache).sort()).toEqual([...Array(199).fill('HIT'), 'MISS']);
    expect(replies.some(isCollapsed)).toBe(true);
  });
});

describe.each(HOSTS)('a flight on the %s', (kind) => {
  const stack = useStack(kind);
  const stream = () => chat({ stream: true });

  test('gives followers the stream live, from its first byte', async () => {
    const second = new Gate();
    const script = (first) => ({ chunks: ([one, two, ...rest]) => [one, first, two, second, ...rest] });
    const { gate, followers } = await flight(stack, stream(), script);
    for (const opened of [gate, second]) {
      await opened.reached;
      const soFar = stack.provider.calls[0].reply.toString();
      await expect.poll(() => followers.map((follower) => follower.text())).toEqual([soFar, soFar, soFar]);
      opened.open();
    }
    expectAllWhole(await endsOf(followers), stack.provider.calls[0].reply);
  });

  test("never shows followers the headers of the leader's account", async () => {
    const headers = { 'set-cookie': 'session=1', 'x-ratelimit-remaining-requests': '9' };
    const { gate, followers } = await flight(stack, chat(), (before) => ({ before, headers }));
    gate.open();
    for (const reply of await endsOf(followers)) {
      expect(reply.cache).toBe('HIT');
      expect(Object.keys(reply.headers).filter((name) => name in headers)).toEqual([]);
    }
  });

  test.each([
    ['no-store', () => ({ 'cache-control': 'no-store' })],
    ['different samples', (index) => ({ 'x-cache-sample': `${index}` })],
  ])('is never joined by %s', async (_name, headersFor) => {
    const [call, gate] = [chat(), new Gate()];
    stack.provider.always({ before: gate });
    const callers = [begin(stack.host, call), ...[1, 2].map((index) => begin(stack.host, call, headersFor(index)))];
    await expect.poll(() => gate.arrivals).toBe(3);
    gate.open();
    expect(new Set((await endsOf(callers)).map(({ text }) => text)).size).toBe(3);
  });

  async function expectFinishedAndStored(call, followers) {
    expectAllWhole([...(await endsOf(followers)), await untilCached(stack.host, call)], stack.provider.calls[0].reply);
    expect(stack.provider.calls).toHaveLength(1);
  }

  async function drippingFlight(call) {
    const words = dripping();
    stack.provider.next(words.script);
    const leader = begin(stack.host, call);
    await leader.head;
    const followers = await crowd(stack.host, call, 3);
    await untilAllRead(followers);
    return { words, leader, followers };
  }

  test('of a JSON reply goes on when its leader disconnects, and is stored', async () => {
    const call = chat();
    const { gate, leader, followers } = await flight(stack, call, (before) => ({ before }));
    leader.leave();
    await leader.ended;
    await send(stack.host, HEALTH);
    gate.open();
    await expectFinishedAndStored(call, followers);
  });

  test('of a stream goes on live when its leader disconnects, and is stored', async () => {
    const call = stream();
    const { words, leader, followers } = await drippingFlight(call);
    leader.leave();
    for (let count = 1; count <= 5; count++) {
      words.drip();
      await expect.poll(() => followers[0].text().match(/more/g)?.length).toBe(count);
    }
    words.finish();
    await expectFinishedAndStored(call, followers);
  });

  test('is cancelled when its last reader leaves', async () => {
    const { words, leader, followers } = await drippingFlight(stream());
    for (const caller of [leader, ...followers]) caller.leave();
    await untilCancelled(stack.provider, words);
  });

  test.each([
    ['a 500', (before) => ({ before, status: 500, json: { error: { message: 'Oops' } } })],
    ['a broken JSON reply', (gate) => halfway(gate, RESET)],
  ])('that ends in %s fails its leader only, and the followers elect another', async (_name, script) => {
    const { gate, leader, followers } = await flight(stack, chat(), script, 10);
    gate.open();
    expect(await leader.ended).not.toMatchObject({ status: 200, whole: true });
    const replies = await endsOf(followers);
    expect(stack.provider.calls).toHaveLength(2);
    expectAllWhole(replies, stack.provider.calls[1].reply);
  });

  test.each([
    ['breaks off', (gate) => afterFirstChunk(gate, RESET), false],
    ['closes without its end', (gate) => ({ chunks: ([first]) => [first, gate] }), true],
  ])('whose stream %s gives no follower a cut answer that looks whole', async (_name, script, isLeadersWhole) => {
    const { gate, leader, followers } = await flight(stack, stream(), script);
    await untilAllRead([leader, ...followers]);
    gate.open();
    expect((await leader.ended).whole).toBe(isLeadersWhole);
    expect((await endsOf(followers)).map(({ whole }) => whole)).toEqual([false, false, false]);
  });

  test('is not held up by a follower that stops reading', async () => {
    // More than the sockets between them can hold, and less than the largest entry.
    const bulk = Array(70).fill(dataEvent({ choices: [{ index: 0, delta: { content: 'x'.repeat(100_000) } }] }));
    const { gate, leader, followers } = await flight(stack, stream(), (held) => afterFirstChunk(held, ...bulk));
    await untilAllRead(followers);
    const [slow, ...others] = followers;
    slow.pause();
    gate.open();
    expectAllWhole(await endsOf([leader, ...others]), stack.provider.calls[0].reply);
    slow.resume();
    expectAllWhole([await slow.ended], stack.provider.calls[0].reply);
  });
});
