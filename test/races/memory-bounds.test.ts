import { expect, test } from 'vitest';
import { useDeployment } from './deployment.ts';
import { delta, STREAM_END } from './upstream.ts';

const MB = 1 << 20;
const world = useDeployment('sqlite');

async function openStream(instance, readers) {
  world.upstream.manual = true;
  const pending = Array.from({ length: readers }, () => instance.stream('q'));
  await world.quiet();
  return { source: world.upstream.calls[0].open(), responses: await Promise.all(pending) };
}

test('a follower that never reads holds nobody up, and still gets the whole answer later', async () => {
  const { source, responses } = await openStream(world.start(), 2);
  const sent = delta('x'.repeat(MB)).repeat(4) + STREAM_END;
  source.write(sent);
  source.close();
  expect(await responses[0].text()).toBe(sent);
  expect(await responses[1].text()).toBe(sent);
});

test('past the size cap, a reader far behind is cut off and the rest get everything', async () => {
  const a = world.start();
  const { source, responses } = await openStream(a, 2);
  for (let count = 0; count < 30; count++) source.write(new Uint8Array(MB));
  source.close();
  expect((await responses[1].arrayBuffer()).byteLength).toBe(30 * MB);
  await expect(responses[0].arrayBuffer()).rejects.toBeUndefined();
  expect(a.events).toContainEqual(expect.objectContaining({ type: 'provider-call', notStored: 'too-large' }));
});

test('past the size cap, the provider is read no faster than the caller reads', async () => {
  const { source, responses } = await openStream(world.start(), 1);
  for (let count = 0; count < 30; count++) source.write(new Uint8Array(MB));
  await world.quiet();
  expect(source.unread()).toBeGreaterThanOrEqual(20 * MB);
  source.close();
  expect((await responses[0].arrayBuffer()).byteLength).toBe(30 * MB);
});

test('requests past the buffer budget bypass, and the budget comes back', async () => {
  const a = world.start({ host: { bufferBytes: 5 * MB } });
  world.upstream.manual = true;
  const replies = ['a', 'b', 'c', 'd'].map((letter) => a.chat(letter.repeat(MB)));
  await world.quiet();
  for (const call of world.upstream.calls) call.answer();
  const outcomes = (await Promise.all(replies)).map(({ cache, detail }) => detail ?? cache);
  expect(outcomes).toEqual(['MISS', 'MISS', 'buffers-full', 'buffers-full']);
  expect((await a.chat('a'.repeat(MB))).cache).toBe('HIT');
});

test('the memory tier evicts by bytes, and the store still has what it dropped', async () => {
  const a = world.start({ settings: { 'memory-mb': 1 } });
  world.upstream.respond = (call) => call.answer('x'.repeat(50_000));
  for (let index = 0; index < 30; index++) await a.chat(`q${index}`);
  await world.quiet();
  expect(a.count('eviction')).toBe(11);
  expect([(await a.chat('q29')).detail, (await a.chat('q0')).detail]).toEqual(['memory', 'store']);
});

test('a flood of one-off prompts pushes no repeated one out of memory', async () => {
  const a = world.start({ settings: { 'memory-mb': 4 } });
  for (const prompt of ['popular', 'popular', 'once']) await a.chat(prompt);
  for (let index = 0; index < 2000; index++) await a.chat(`q${index}`);
  expect([(await a.chat('popular')).detail, (await a.chat('once')).detail]).toEqual(['memory', 'store']);
});
