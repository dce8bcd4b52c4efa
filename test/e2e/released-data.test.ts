// The files in test/released were written by commit 8f86bfd, with its clock at the year 2100.
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { send } from '../support/client.ts';
import { chat, ONLY_IF_CACHED, said } from './calls.ts';
import { purgeNow } from './expectations.ts';
import { statsOf } from './insight-calls.ts';
import { DEPLOYMENTS, ownStack } from './stack.ts';

const released = (name) => readFileSync(join(import.meta.dirname, '../released', name));
/** The address that they were keyed for. Nothing is sent there. */
const settings = { providers: { openai: { 'base-url': 'http://127.0.0.1:9' } } };

async function load({ host, store }) {
  await statsOf(host);
  await host.kill();
  if (store.redis) {
    await store.redis.flush();
    for (const command of JSON.parse(released('redis-1.json'))) await store.redis.client.sendCommand(command);
  } else {
    const name = readdirSync(host.folder, { recursive: true }).find((path) =>
      /(reprise|[\da-f]{64})\.sqlite$/.test(path),
    );
    for (const suffix of ['-wal', '-shm']) rmSync(join(host.folder, name + suffix), { force: true });
    writeFileSync(join(host.folder, name), gunzipSync(released('schema-1.sqlite.gz')));
  }
  await host.restart();
}

test.each(DEPLOYMENTS)('the %s on %s opens what 0.1.0 stored, with its purges and counters', async (kind, store) => {
  const stack = await ownStack(kind, { store, settings });
  const { host } = stack;
  await load(stack);
  expect((await statsOf(host)).totals).toMatchObject({ hits: 1, misses: 4 });

  async function answerTo(prompt) {
    const call = chat({ model: 'm', messages: said(prompt) });
    const reply = await send(host, call, { authorization: 'Bearer sk-old', ...ONLY_IF_CACHED });
    return reply.json.choices?.[0].message.content ?? reply.status;
  }
  const answers = () => Promise.all(['kept', 'purged', 'purged later', 'after the purge'].map(answerTo));
  expect(await answers()).toEqual(['answer 1', 404, 'answer 3', 'answer 4']);
  await purgeNow(host, { tags: ['later'] });
  expect(await answers()).toEqual(['answer 1', 404, 404, 'answer 4']);
  expect((await statsOf(host)).totals.hits).toBe(6);
});
