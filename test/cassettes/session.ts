import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { ownFolder, reprise } from '../e2e/command.ts';
import { own } from '../e2e/stack.ts';
import { send } from '../support/client.ts';
import { settingsFor } from '../support/hosts.ts';
import { startProvider } from '../support/provider.ts';

export const program = (name) => [process.execPath, fileURLToPath(new URL(`programs/${name}.ts`, import.meta.url))];

/** A mock provider and an empty project folder, with the means to record and replay in it. */
export async function ownProject(defaultSettings = {}) {
  const provider = await own(startProvider());
  const cwd = ownFolder();
  const dir = join(cwd, 'cassettes');

  /** `settings: null` runs with no configuration at all. Only replay may, since it calls nobody. */
  function start(mode, command, { args = [], env = {}, settings = defaultSettings, folder = cwd } = {}) {
    const REPRISE = settings === null ? undefined : JSON.stringify(settingsFor(provider.url, settings));
    return reprise([mode, ...args, '--', ...command], { cwd: folder, env: { REPRISE, ...env } });
  }

  /** Starts a run whose command only waits, so that the test can make its calls. */
  async function open(mode, { args = [], ...options } = {}) {
    const running = start(mode, program('wait'), { args: ['--json', ...args], ...options });
    await running.until(() => running.output().includes('\n'));
    const { port, env } = JSON.parse(running.output());
    const host = { url: env.REPRISE_URL, output: running.output };
    const ended = running.exited.then((exit) => ({ ...exit, summary: exit.stdout && JSON.parse(exit.stdout) }));
    return {
      host,
      env,
      ended,
      running,
      send: (call, headers) => send(host, call, headers),
      async end(code = 0) {
        await send({ url: `http://127.0.0.1:${port}` }, { path: `/${code}` });
        return ended;
      },
    };
  }

  /** Makes the calls one after another in one run. */
  async function play(mode, calls, { code = 0, ...options } = {}) {
    const session = await open(mode, options);
    const replies = [];
    for (const call of calls) replies.push(await session.send(call));
    return { replies, texts: replies.map(({ text }) => text), ...(await session.end(code)) };
  }

  const names = () => (existsSync(dir) ? readdirSync(dir).sort() : []);
  return {
    provider,
    cwd,
    dir,
    start,
    open,
    names,
    record: (calls, options) => play('record', calls, options),
    replay: (calls, options) => play('replay', calls, options),
    /** The text of each file in the folder, by name. */
    files: () => Object.fromEntries(names().map((name) => [name, readFileSync(join(dir, name), 'utf8')])),
  };
}

export const statuses = ({ replies }) => replies.map(({ status }) => status);
