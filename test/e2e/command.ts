import { expect, onTestFinished } from 'vitest';
import { REPRISE_BIN, settingsFor } from '../support/hosts.ts';
import { freePort } from '../support/loopback.ts';
import { launch } from '../support/processes.ts';
import { startProvider } from '../support/provider.ts';
import { scratchFolder } from '../support/scratch.ts';
import { own } from './stack.ts';

/** An empty folder that lasts as long as the running test. */
export function ownFolder() {
  const folder = scratchFolder();
  onTestFinished(folder.remove);
  return folder.path;
}

/** Starts the `reprise` command in an empty folder. It is killed if it outlasts the test. */
export function reprise(args, { env = {}, cwd = ownFolder() } = {}) {
  const program = launch(process.execPath, [REPRISE_BIN, ...args], { env, cwd });
  onTestFinished(() => program.kill());
  return program;
}

/** Runs a `reprise serve` that should refuse to start. Expects one line and a failing status, and returns the line. */
export async function refusedStart({ args = [], env = {}, settings = {}, port = undefined }) {
  const REPRISE = JSON.stringify(settingsFor((await own(startProvider())).url, settings));
  const serve = ['serve', '--port', `${port ?? (await freePort())}`, ...args];
  const { code, output } = await reprise(serve, { env: { REPRISE, ...env } }).exited;
  expect(output.trim().split('\n'), output).toHaveLength(1);
  expect(code).toBeGreaterThan(0);
  return output;
}
