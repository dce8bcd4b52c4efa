// Each mistake ends `reprise serve` with one line that names it, and no stack trace.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { freePort } from '../support/loopback.ts';
import { ownFolder, refusedStart } from './command.ts';
import { ownStack } from './stack.ts';

function fileWith(text) {
  const path = join(ownFolder(), 'reprise.toml');
  writeFileSync(path, text);
  return path;
}

const withConfig = (path) => refusedStart({ args: ['--config', path], env: { REPRISE: undefined } });

test.each([
  ['1', '1'],
  ['1', '2'],
  ['2', '2'],
])('a port that a server with %s worker(s) holds, for a server with %s', async (holding, starting) => {
  const { host } = await ownStack('server', { args: ['--workers', holding] });
  expect(await refusedStart({ port: host.port, args: ['--workers', starting] })).toMatch(
    new RegExp(`${host.port}.*in use`),
  );
});

test('a config file that is missing', async () => {
  const path = join(ownFolder(), 'absent.toml');
  expect(await withConfig(path)).toContain(path);
});

test('a config file that is malformed', async () => {
  const path = fileWith('memory-mb = 8\n\n[providers.openai]\nttl-minutes = = 5\n');
  const line = await withConfig(path);
  expect(line).toContain(path);
  expect(line).toMatch(/line 4|:4\b/);
});

test('a config file with a wrong value', async () => {
  expect(await withConfig(fileWith('[providers.openai]\nttl-minutes = "long"\n'))).toMatch(/ttl-minutes.*long/);
});

test('a data folder that cannot be written', async () => {
  // Permissions do not bind root, but nobody can make a folder inside a file.
  const path = join(fileWith(''), 'data');
  expect(await refusedStart({ args: ['--data', path] })).toContain(path);
});

test.each([
  ['no URL', () => 'a-secret at nowhere'],
  ['another scheme', (port) => `http://:a-secret@127.0.0.1:${port}`],
  ['a database that is no number', (port) => `redis://:a-secret@127.0.0.1:${port}/cache`],
])('a REDIS_URL with %s', async (_name, urlAt) => {
  const line = await refusedStart({ env: { REDIS_URL: urlAt(await freePort()) } });
  expect(line).toContain('REDIS_URL');
  expect(line).not.toContain('a-secret');
});

test.each([
  ['--port', 'eighty'],
  ['--port', '70000'],
  ['--workers', '0'],
  ['--log', 'loud'],
])('%s %s', async (flag, value) => expect(await refusedStart({ args: [flag, value] })).toContain(flag));
