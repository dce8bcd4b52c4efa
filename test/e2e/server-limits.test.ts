// Where Bun's defaults would be wrong for a proxy, and the limits that the server sets itself.

import { randomBytes } from 'node:crypto';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { begin, send } from '../support/client.ts';
import { Gate } from '../support/gate.ts';
import { afterFirstChunk, chat, HEALTH, MB, post, STATS, unique } from './calls.ts';
import { endsOf, expectError, statusOf, warm } from './expectations.ts';
import { NO_MEMORY, ownStack } from './stack.ts';

test('2,000 slow provider calls are open at once', async () => {
  const { host, provider } = await ownStack('server', { args: ['--log', 'none'] });
  const gate = new Gate();
  provider.always({ before: gate });
  const [calls, callers] = [Array.from({ length: 2_000 }, () => chat()), []];
  // In waves, so that no connection waits in a full listen queue.
  while (callers.length < calls.length) {
    callers.push(...calls.slice(callers.length, callers.length + 250).map((call) => begin(host, call)));
    await expect.poll(() => gate.arrivals).toBe(callers.length);
  }
  gate.open();
  const replies = await endsOf(callers);
  expect(replies.filter(({ text }, index) => text.includes(calls[index].body.messages[0].content))).toHaveLength(2_000);
});

test('15 s of silence, before the head or inside a stream, cuts neither a leader nor a follower', async () => {
  const { host, provider } = await ownStack('server');
  const gate = new Gate();
  provider.always((call) => (call.json.stream ? afterFirstChunk(gate) : { before: gate }));
  const calls = [chat({ stream: true }), chat()];
  const callers = [...calls, ...calls].map((call) => begin(host, call));
  await expect.poll(() => gate.arrivals).toBe(2);
  await sleep(15_000);
  gate.open();
  expect(await endsOf(callers)).toMatchObject(Array(4).fill({ status: 200, whole: true }));
  for (const call of calls) expect(await statusOf(host, call)).toBe('HIT');
  expect(provider.calls).toHaveLength(2);
});

test('past --max-requests comes a 503 with Retry-After, until a request ends', async () => {
  const { host, provider } = await ownStack('server', { args: ['--max-requests', '4'] });
  const gate = new Gate();
  provider.always(afterFirstChunk(gate));
  const open = Array.from({ length: 4 }, () => begin(host, chat({ stream: true })));
  await Promise.all(open.map(({ head }) => head));

  const refused = await send(host, chat());
  expectError(refused, 503);
  expect(refused.headers['retry-after']).toMatch(/^\d+$/);
  expect(provider.calls).toHaveLength(4);

  provider.reset();
  open.pop().leave();
  await expect.poll(async () => (await send(host, chat())).status).toBe(200);
  gate.open();
  expect(await endsOf(open)).toMatchObject(Array(3).fill({ status: 200, whole: true }));
  expect((await send(host, HEALTH)).status).toBe(200);
});

test('the SQLite store stays near sqlite-max-mb, and keeps taking new entries', async () => {
  const { host, provider } = await ownStack('server', { settings: { ...NO_MEMORY, 'sqlite-max-mb': 4 } });
  provider.always(() => ({ chunks: [randomBytes(MB / 2)] }));
  for (let count = 0; count < 80; count++) await warm(host, post('/openai/v1/audio/speech', { input: unique() }));
  const sizes = readdirSync(host.folder, { recursive: true }).map((name) => statSync(join(host.folder, name)).size);
  // 40 MB went in. The write-ahead log adds a few MB to the bound.
  expect(sizes.reduce((sum, size) => sum + size)).toBeLessThan(16 * MB);
});

test('after SIGTERM, a stream that never ends is aborted at the bound, logged and counted as cut', async () => {
  const { host, provider } = await ownStack('server', { args: ['--log', 'tidy'] });
  provider.next(afterFirstChunk(new Gate()));
  const caller = begin(host, chat({ stream: true }));
  await caller.head;
  expect(await host.terminate()).toMatchObject({ signal: null, stdout: expect.stringMatching(/MISS +cut /) });
  expect(await caller.ended).toMatchObject({ status: 200, whole: false });
  await host.restart();
  expect((await send(host, STATS)).json.totals).toMatchObject({ requests: 1, cut: 1 });
});
