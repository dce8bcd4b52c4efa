import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { OFFLINE_WRANGLER_ENV, WRANGLER } from '../../scripts/wrangler.ts';
import { vendorNamed } from '../../src/config/vendors.ts';
import { freePort } from './loopback.ts';
import { launch, projectRoot } from './processes.ts';
import { scratchFolder } from './scratch.ts';
import { workerBundle } from './worker-bundle.ts';
import { workerdCommand } from './workerd.ts';

export const ADMIN_TOKEN = 'admin-token-for-tests';

/** The `reprise` command of this checkout. */
export const REPRISE_BIN = join(projectRoot, 'bin/reprise.js');

/** `settings` with every provider, built in or added, pointed at `url` unless it names a `base-url` of its own. One named after a vendor stands for it. */
export function settingsFor(url, settings = {}) {
  const named = { openai: {}, deepseek: {}, anthropic: {}, gemini: {}, ...settings.providers };
  const providers = Object.entries(named).map(([name, table]) => [
    name,
    { 'base-url': url, vendor: vendorNamed(name), ...table },
  ]);
  return { ...settings, providers: Object.fromEntries(providers) };
}

const LAUNCHERS = {
  async worker({ port, folder, vars }) {
    const bundle = await workerBundle();
    const [command, ...args] = workerdCommand({
      bundle,
      folder,
      port,
      vars,
      durableObjects: { STORE: 'EmbeddedStore' },
    });
    return launch(command, args);
  },

  server({ port, folder, vars, args }) {
    const serve = [REPRISE_BIN, 'serve', '--port', `${port}`, '--data', folder, ...args];
    return launch(process.execPath, serve, { env: vars, cwd: folder });
  },

  wrangler({ port, folder, vars, args }) {
    // Naming a file keeps wrangler from reading the developer's own .dev.vars.
    const noSecrets = join(folder, 'empty.env');
    writeFileSync(noSecrets, '');
    const dev = [WRANGLER, 'dev', '--ip', '127.0.0.1', '--port', `${port}`, '--inspector-port', '0'];
    const state = ['--persist-to', folder, '--env-file', noSecrets];
    const given = Object.entries(vars).flatMap(([name, value]) => ['--var', `${name}:${value}`]);
    const env = { ...OFFLINE_WRANGLER_ENV, WRANGLER_REGISTRY_PATH: join(folder, 'registry') };
    return launch(process.execPath, [...dev, ...state, ...given, ...args], { env });
  },
};

/**
 * Starts the product as 'worker' (the deployable bundle on bare workerd), 'server' (`reprise serve`) or 'wrangler'
 * (`wrangler dev`), and waits until it answers.
 *
 * - `provider`: the mock that every provider points at
 * - `store`: from `startStore`, `startRedis` or `startUpstash`; without one, the embedded store
 * - `settings`: the configuration, as an object
 * - `env`: more variables; `undefined` removes one
 * - `args`: more arguments for `reprise serve` or `wrangler dev`
 */
export async function startHost(kind, { provider, store = undefined, settings = {}, env = {}, args = [] }) {
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const folder = scratchFolder();
  const given = { REPRISE: JSON.stringify(settingsFor(provider.url, settings)), ADMIN_TOKEN, ...store?.env, ...env };
  const vars = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined));
  const answers = () =>
    fetch(`${url}/healthz`, { signal: AbortSignal.timeout(5_000) })
      .then((response) => response.text())
      .then(Boolean, () => false);
  let program;

  async function boot() {
    program = await LAUNCHERS[kind]({ port, folder: folder.path, vars, args });
    await program.until(answers);
  }

  await boot().catch((error) => {
    folder.remove();
    throw error;
  });
  return {
    kind,
    url,
    port,
    /** Where the embedded store keeps its files. */
    folder: folder.path,
    get pid() {
      return program.pid;
    },
    pids: () => program.pids(),
    /** What it has printed since it last started. */
    output: () => program.output(),
    /** Sends SIGTERM and resolves to `{ code, signal, output }` when it has ended. Its data stays. */
    terminate() {
      program.signal('SIGTERM');
      return program.exited;
    },
    /** `kill -9`. Its data stays. */
    kill: () => program.kill(),
    /** Kills it if it is running, and starts it again with the same port and data. */
    async restart() {
      await program.kill();
      await boot();
    },
    /** Ends it and removes its data. Wrangler is asked, so that it clears its own temporary files. */
    async stop() {
      await (kind === 'wrangler' ? program.stop() : program.kill());
      folder.remove();
    },
  };
}
