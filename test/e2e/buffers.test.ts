// Claims on the buffers, on the real runtimes. `races/memory-bounds.test.ts` has the deadlines.
import { request } from 'node:http';
import { describe, expect, onTestFinished, test } from 'vitest';
import { dataEvent } from '../support/answers/reply.ts';
import { begin, send } from '../support/client.ts';
import { Gate } from '../support/gate.ts';
import { afterFirstChunk, chat, HEALTH, MB, STATS, said, unique } from './calls.ts';
import { crowd, endsOf, expectSameBytes, statusOf, warm } from './expectations.ts';
import { HOSTS, ownStack } from './stack.ts';

const long = (bytes, fields) =>
  chat({ messages: [{ role: 'system', content: 'p'.repeat(bytes) }, ...said()], ...fields });

describe.each(HOSTS)('the buffers of the %s', (kind) => {
  test('keep the streams that fit, count the rest, and leave room for a hit', async () => {
    const { host, provider } = await ownStack(kind, { settings: { 'buffer-mb': 4 } });
    const cached = long(100_000);
    await warm(host, cached);
    const gate = new Gate();
    const bulk = Array(100).fill(dataEvent({ choices: [{ index: 0, delta: { content: 'x'.repeat(4000) } }] }));
    provider.always(afterFirstChunk(...bulk, gate));
    const calls = Array.from({ length: 20 }, () => chat({ stream: true }));
    const callers = calls.map((call) => begin(host, call));
    await expect.poll(() => callers.every(({ text }) => text().length > 400_000)).toBe(true);
    expect(await statusOf(host, cached)).toBe('HIT');
    gate.open();

    for (const [index, reply] of (await endsOf(callers)).entries()) {
      const isOwn = ({ json }) => json.messages[0].content === calls[index].body.messages[0].content;
      expectSameBytes(reply.bytes, provider.calls.find(isOwn).reply);
    }
    const { stored, notStoredReasons } = (await send(host, STATS)).json.totals;
    // Of 3.5 MB, where a spool takes up to a quarter more than its 410 KB.
    expect(stored - 1).toBeGreaterThanOrEqual(6);
    expect(notStoredReasons).toEqual({ 'buffers-full': 21 - stored });
    expect(notStoredReasons['buffers-full']).toBeGreaterThan(0);
  });

  test('are not taken by uploads that have yet to arrive', async () => {
    const { host } = await ownStack(kind, { settings: { 'buffer-mb': 16 } });
    for (let count = 0; count < 10; count++) {
      const headers = { 'content-length': 8 * MB };
      const upload = request(`${host.url}/openai/v1/chat/completions`, { method: 'POST', headers }).on(
        'error',
        () => {},
      );
      onTestFinished(() => void upload.destroy());
      await new Promise((resolve) => upload.write(`{"x":"${unique()}`, resolve));
    }
    await send(host, HEALTH);
    for (const call of [long(100_000), long(2 * MB)]) await warm(host, call);
  });

  test('let 200 identical calls of 200 KB share one, which states its length', async () => {
    const { host, provider } = await ownStack(kind);
    const gate = new Gate();
    provider.always({ before: gate });
    const callers = await crowd(host, long(200_000), 200);
    await gate.reached;
    gate.open();
    expect(await endsOf(callers)).toMatchObject(Array(200).fill({ status: 200, whole: true }));
    expect(provider.calls).toHaveLength(1);
    expect(provider.calls[0].headers['content-length']).toBe(`${provider.calls[0].bytes.length}`);
  });
});
