// What goes on around a server must not stop it or redirect it.
import { spawn } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'smol-toml';
import { expect, onTestFinished, test } from 'vitest';
import { send } from '../support/client.ts';
import { REPRISE_BIN, settingsFor } from '../support/hosts.ts';
import { freePort } from '../support/loopback.ts';
import { startProvider } from '../support/provider.ts';
import { chat } from './calls.ts';
import { ownFolder, reprise } from './command.ts';
import { own, ownStack } from './stack.ts';

const answers = (host) =>
  send(host, chat()).then(
    ({ status }) => status === 200,
    () => false,
  );

test('the reader of its log goes away', async () => {
  const [provider, port] = [await own(startProvider()), await freePort()];
  const env = { REPRISE: JSON.stringify(settingsFor(provider.url)) };
  const args = [REPRISE_BIN, 'serve', '--port', `${port}`, '--log', 'json'];
  const server = spawn(process.execPath, args, { env, cwd: ownFolder() });
  onTestFinished(() => server.kill('SIGKILL'));
  const host = { url: `http://127.0.0.1:${port}` };
  await expect.poll(() => answers(host)).toBe(true);
  server.stdout.destroy();
  for (let count = 0; count < 10; count++) expect(await answers(host)).toBe(true);
});

test('SIGHUP arrives, away from a terminal', async () => {
  const { host } = await ownStack('server');
  process.kill(host.pid, 'SIGHUP');
  for (let count = 0; count < 10; count++) expect(await answers(host)).toBe(true);
});

test('HTTP_PROXY is set, and the provider is on loopback', async () => {
  const proxy = await own(startProvider());
  const { host, provider } = await ownStack('server', { env: { HTTP_PROXY: proxy.url } });
  expect(await answers(host)).toBe(true);
  expect([provider.calls.length, proxy.calls.length]).toEqual([1, 0]);
});

test('its config file is spoilt, and then its workers die', async () => {
  const [provider, port] = [await own(startProvider()), await freePort()];
  const file = join(ownFolder(), 'reprise.toml');
  writeFileSync(file, stringify(settingsFor(provider.url)));
  const server = reprise(['serve', '--port', `${port}`, '--workers', '2', '--config', file]);
  await server.until(() => server.output().includes('listening'));
  writeFileSync(file, '= spoilt');
  for (const pid of server.pids().slice(-2)) process.kill(pid, 'SIGKILL');
  await expect.poll(() => server.output()).toContain('Starting another');
  await expect.poll(() => answers({ url: `http://127.0.0.1:${port}` })).toBe(true);
});
