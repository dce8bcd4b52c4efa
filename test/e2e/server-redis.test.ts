import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { begin, send } from '../support/client.ts';
import { startHost } from '../support/hosts.ts';
import { freePort } from '../support/loopback.ts';
import { startProvider } from '../support/provider.ts';
import { startRedis } from '../support/redis.ts';
import { chat } from './calls.ts';
import { ownFolder } from './command.ts';
import { purgeNow, storeHealth, untilCachingResumes, untilInRedis, warm } from './expectations.ts';
import { own, ownStack } from './stack.ts';

const PASSWORD = 'p@ss/word:1';

const serverWith = async (env) => own(startHost('server', { provider: await own(startProvider()), env }));

async function expectAnswersButUnwell(host, reason) {
  const answerThenHealth = async () => ({ status: (await send(host, chat())).status, ...(await storeHealth(host)) });
  await expect
    .poll(answerThenHealth)
    .toMatchObject({ status: 200, state: 'unwell', reason: expect.stringMatching(reason) });
}

describe('REDIS_URL', () => {
  test('takes a password and a database number', async () => {
    const redis = await own(startRedis({ password: PASSWORD }));
    const host = await serverWith({ REDIS_URL: `${redis.url}/3` });
    await redis.client.select(3);
    await untilCachingResumes(host, redis);
    await redis.client.select(0);
    expect(await redis.client.dbSize()).toBe(0);
    for (const secret of [PASSWORD, encodeURIComponent(PASSWORD)]) expect(host.output()).not.toContain(secret);
  });

  test('with a wrong password still answers, and says why the store is unwell', async () => {
    const redis = await own(startRedis({ password: PASSWORD }));
    const host = await serverWith({ REDIS_URL: `redis://:an-old-password@127.0.0.1:${redis.port}` });
    await expectAnswersButUnwell(host, /WRONGPASS|password/i);
    expect(host.output()).not.toContain('an-old-password');
  });

  test('takes rediss://, and checks the certificate', async () => {
    const folder = ownFolder();
    const [certificate, key, port] = [join(folder, 'redis.crt'), join(folder, 'redis.key'), await freePort()];
    const subject = ['-subj', '/CN=redis', '-addext', 'subjectAltName=IP:127.0.0.1'];
    const request = ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-days', '1', ...subject];
    execFileSync('openssl', [...request, '-keyout', key, '-out', certificate], { stdio: 'pipe' });
    const tls = [
      '--tls-port',
      `${port}`,
      '--tls-cert-file',
      certificate,
      '--tls-key-file',
      key,
      '--tls-auth-clients',
      'no',
    ];
    const redis = await own(startRedis({ args: tls }));
    const REDIS_URL = `rediss://127.0.0.1:${port}`;

    await expectAnswersButUnwell(await serverWith({ REDIS_URL }), /certificate/i);
    await untilCachingResumes(await serverWith({ REDIS_URL, NODE_EXTRA_CA_CERTS: certificate }), redis);
  });
});

test('Redis is killed and restarted under load: no request fails, nothing purged is served, hits resume', async () => {
  const { host, store } = await ownStack('server', { store: 'redis', settings: { 'store-timeout-ms': 1_000 } });
  const { redis } = store;
  const calls = Array.from({ length: 20 }, (_, index) => chat({ stream: index % 2 === 1 }));
  const purgedAnswers = new Set();
  for (const call of calls) {
    const miss = await warm(host, call);
    await untilInRedis(redis, miss);
    purgedAnswers.add(miss.text);
  }
  // The dead entries stay in the snapshot that Redis loads when it comes back.
  await purgeNow(host, { all: true });
  await redis.client.sendCommand(['SAVE']);

  const replies = [];
  let isRunning = true;
  const load = calls.map(async (call) => {
    while (isRunning && replies.length < 20_000) replies.push({ call, reply: await begin(host, call).ended });
  });
  const untilSeen = (matches) => {
    const from = replies.length + calls.length;
    return expect.poll(() => replies.slice(from).filter(({ reply }) => matches(reply)).length).toBeGreaterThan(50);
  };
  try {
    await untilSeen(({ cache }) => cache === 'HIT');
    await redis.kill();
    await untilSeen(({ cache }) => cache !== 'HIT');
    await redis.restart();
    await untilSeen(({ headers }) => headers['cache-status'].includes('memory'));
  } finally {
    isRunning = false;
    await Promise.all(load);
  }

  const isRight = ({ call, reply: { status, whole, text } }) =>
    status === 200 && whole && text.includes(call.body.messages[0].content) && !purgedAnswers.has(text);
  expect(replies.filter((exchange) => !isRight(exchange)).slice(0, 3)).toEqual([]);
  expect(await storeHealth(host)).toMatchObject({ state: 'ok' });
});
