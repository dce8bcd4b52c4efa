import { expect, test } from 'vitest';
import { Guard } from '../../src/store/guard.ts';
import { Clock } from './clock.ts';

const TIMEOUT_MS = 750;

function pendingCall() {
  const [clock, reply] = [new Clock(), Promise.withResolvers()];
  const guard = new Guard({ now: clock.now, after: clock.after, log: () => {} }, {}, TIMEOUT_MS, () => {});
  async function holdUp() {
    clock.jump(2 * TIMEOUT_MS);
    await clock.advance(0);
  }
  return { reply, holdUp, attempt: guard.run('write', () => reply.promise) };
}

test('a pause of this process is not taken for one of the store', async () => {
  const { reply, holdUp, attempt } = pendingCall();
  await holdUp();
  reply.resolve('done');
  expect(await attempt).toEqual({ ok: true, value: 'done' });
});

test('a process that is always behind still gives up on a silent store', async () => {
  const { holdUp, attempt } = pendingCall();
  for (let pauses = 0; pauses < 3; pauses++) await holdUp();
  expect((await attempt).ok).toBe(false);
});
