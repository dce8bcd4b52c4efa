import { expect, onTestFinished, test } from 'vitest';
import { claimPort, freePort, serveOnLoopback } from '../support/loopback.ts';
import { launch } from '../support/processes.ts';

test("a port that one test file was given is not another's to take, while nothing listens on it", async () => {
  const helpers = new URL('../support/loopback.ts', import.meta.url);
  const script = `import { claimPort } from '${helpers}'; console.log(await claimPort(${await freePort()}));`;
  const { stdout } = await launch(process.execPath, ['--input-type=module', '--eval', script]).exited;
  expect(stdout.trim()).toBe('false');
});

test('a port that something listens on cannot be claimed', async () => {
  const server = await serveOnLoopback(() => {});
  onTestFinished(server.stop);
  expect(await claimPort(Number(new URL(server.url).port))).toBe(false);
});
