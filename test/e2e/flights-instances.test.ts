import { describe, expect, test } from 'vitest';
import { begin, send } from '../support/client.ts';
import { Gate } from '../support/gate.ts';
import { chat } from './calls.ts';
import { crowd, endsOf } from './expectations.ts';
import { PAIRS, usePair } from './stack.ts';

describe.each(PAIRS)('a flight across a %s and a %s', (...kinds) => {
  const pair = usePair(kinds);

  /** Holds a call from `one` at the provider. */
  async function lead(call, script = {}) {
    const gate = new Gate();
    pair.provider.next({ before: gate, ...script });
    const leader = begin(pair.one, call);
    await gate.reached;
    return { gate, leader };
  }

  async function expectAnsweredBy(callers, callNumber) {
    const replies = await endsOf(callers);
    expect(pair.provider.calls).toHaveLength(callNumber);
    const answer = { status: 200, whole: true, text: pair.provider.calls.at(-1).reply.toString() };
    expect(replies).toMatchObject(callers.map(() => answer));
    expect(replies.filter(({ cache }) => cache === 'MISS')).toHaveLength(1);
  }

  test('of 200 identical calls makes one provider call', async () => {
    const [call, gate] = [chat(), new Gate()];
    pair.provider.always({ before: gate });
    const callers = await Promise.all([crowd(pair.one, call, 100), crowd(pair.other, call, 100)]);
    gate.open();
    await expectAnsweredBy(callers.flat(), 1);
  });

  test('is not waited for by a stream', async () => {
    const call = chat({ stream: true });
    const { gate, leader } = await lead(call);
    expect(await send(pair.other, call)).toMatchObject({ status: 200, cache: 'MISS' });
    gate.open();
    expect(await leader.ended).toMatchObject({ status: 200, whole: true });
  });

  test('whose leader gets an error lets the other instance call for itself', async () => {
    const call = chat();
    const { gate, leader } = await lead(call, { status: 500 });
    const followers = await crowd(pair.other, call, 5);
    gate.open();
    expect((await leader.ended).status).toBe(500);
    await expectAnsweredBy(followers, 2);
  });

  test("whose leader's instance is killed hangs no follower", async () => {
    const call = chat();
    await lead(call);
    const followers = await crowd(pair.other, call, 5);
    await pair.one.kill();
    await expectAnsweredBy(followers, 2);
    await pair.one.restart();
  });
});
