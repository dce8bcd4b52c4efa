import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { begin, send } from '../support/client.ts';
import { Gate } from '../support/gate.ts';
import { API_KEY, afterFirstChunk, chat, HEALTH, purge } from './calls.ts';
import { crowd, endsOf, expectStored, purgeNow, statusOf, warm } from './expectations.ts';
import { NO_MEMORY, ownStack, useStack } from './stack.ts';

const untilClosed = (host) => expect.poll(async () => (await begin(host, HEALTH).ended).status).not.toBe(200);

describe.each([
  ['one process on sqlite', { store: 'sqlite' }],
  ['one process on redis', { store: 'redis' }],
  ['two workers', { args: ['--workers', '2'] }],
])('SIGTERM with %s', (_name, options) => {
  test('takes no new request, finishes an open stream, writes its entry and exits with 0', async () => {
    const { host, provider } = await ownStack('server', options);
    const [call, gate] = [chat({ stream: true }), new Gate()];
    provider.next(afterFirstChunk(gate));
    const caller = begin(host, call);
    await caller.head;
    const exited = host.terminate();
    await untilClosed(host);
    gate.open();
    const reply = await caller.ended;
    expect(reply).toMatchObject({ whole: true, text: provider.calls[0].reply.toString() });
    expect((await exited).code).toBe(0);
    await host.restart();
    expect(await send(host, call)).toMatchObject({ cache: 'HIT', text: reply.text });
  });
});

describe.each(['sqlite', 'redis'])('--workers 2 on %s', (store) => {
  const stack = useStack('server', { store, args: ['--workers', '2'] });
  // Every call has a connection of its own, so the system spreads them over the workers.
  const many = async (call) => endsOf(await crowd(stack.host, call, 40));

  test('runs a process for each', () => expect(stack.host.pids().length).toBeGreaterThanOrEqual(3));

  test('makes one provider call for a crowd', async () => {
    const gate = new Gate();
    stack.provider.always({ before: gate });
    const callers = await crowd(stack.host, chat(), 100);
    gate.open();
    expect(new Set((await endsOf(callers)).map(({ text }) => text))).toEqual(
      new Set([`${stack.provider.calls[0].reply}`]),
    );
    expect(stack.provider.calls).toHaveLength(1);
  });

  test('serves a purged entry from no worker after 1 s', async () => {
    const call = chat();
    const old = await warm(stack.host, call);
    expect((await many(call)).map(({ text }) => text)).toEqual(Array(40).fill(old.text));
    await purgeNow(stack.host, { keys: [old.key] });
    await sleep(1_020);
    expect((await many(call)).filter(({ status, text }) => status !== 200 || text === old.text)).toEqual([]);
  });
});

test('kill -9 in the middle of writes loses no earlier entry, and leaves no wrong one', async () => {
  const { host } = await ownStack('server', { settings: NO_MEMORY });
  const earlier = chat();
  await warm(host, earlier);
  const calls = Array.from({ length: 200 }, () => chat());
  const callers = calls.map((call) => begin(host, call));
  await callers[20].ended;
  await host.restart();
  expect(await statusOf(host, earlier)).toBe('HIT');
  for (const call of calls) expect((await send(host, call)).text).toContain(call.body.messages[0].content);
});

test('kill -9 of the command alone leaves no server behind', async () => {
  const { host } = await ownStack('server');
  const family = host.pids();
  process.kill(host.pid, 'SIGKILL');
  await untilClosed(host).then(undefined, (error) => {
    for (const pid of family.slice(1)) process.kill(pid, 'SIGKILL');
    throw error;
  });
});

test('a damaged SQLite file is moved aside, never deleted, and said so', async () => {
  const stack = await ownStack('server', { settings: NO_MEMORY });
  const { host } = stack;
  await warm(host, chat());
  await host.terminate();
  const read = (name) => readFileSync(join(host.folder, name), 'latin1');
  const database = readdirSync(host.folder).find((name) => read(name).startsWith('SQLite format 3'));
  const damage = 'This is no database. '.repeat(500);
  writeFileSync(join(host.folder, database), damage);

  await host.restart();
  const kept = readdirSync(host.folder).filter((name) => read(name) === damage);
  expect(kept).toEqual([expect.not.toBeOneOf([database])]);
  expect(host.output()).toContain(kept[0]);
  await warm(host, chat());
});

test('with no ADMIN_TOKEN it makes one once, keeps it out of git, and says how to use it', async () => {
  const { host } = await ownStack('server', { env: { ADMIN_TOKEN: undefined } });
  const tokenFile = () => readdirSync(host.folder).find((name) => name.includes('token'));
  const token = readFileSync(join(host.folder, tokenFile()), 'utf8').trim();
  await expect.poll(host.output).toContain(tokenFile());
  expect(readFileSync(join(host.folder, '.gitignore'), 'utf8')).toContain(tokenFile());
  await host.restart();
  expect((await send(host, purge({ all: true }), { authorization: `Bearer ${token}` })).status).toBe(200);
  expect((await send(host, purge({ all: true }))).status).toBe(401);
});

test.runIf(existsSync('/proc/net/tcp'))('it listens on loopback only', async () => {
  const { host } = await ownStack('server');
  const port = host.port.toString(16).toUpperCase();
  const sockets = ['/proc/net/tcp', '/proc/net/tcp6'].filter(existsSync).map((path) => readFileSync(path, 'utf8'));
  const listening = [...sockets.join('').matchAll(new RegExp(`(\\w+):${port} 0+:0000 0A`, 'g'))];
  expect(listening.map(([, address]) => address)).toEqual(['0100007F']);
});

describe('the request log', () => {
  async function logged(format) {
    const stack = await ownStack('server', { args: ['--log', format] });
    const call = chat();
    await expectStored(stack, { ...call, path: `${call.path}?key=${API_KEY}` });
    const { output, stdout } = await stack.host.terminate();
    expect(output).not.toContain(API_KEY);
    expect(output).not.toContain(call.body.messages[0].content);
    return stdout.split('\n').filter(Boolean);
  }

  test('has a tidy line per request, with no key and no prompt', async () => {
    expect(await logged('tidy')).toEqual([expect.stringContaining('MISS'), expect.stringContaining('HIT')]);
  });

  test('has JSON lines on request', async () => {
    const values = (await logged('json')).map((line) => Object.values(JSON.parse(line)));
    expect(values).toEqual([expect.arrayContaining(['MISS', 200]), expect.arrayContaining(['HIT', 200])]);
  });

  test('can be turned off', async () => expect(await logged('none')).toEqual([]));
});
