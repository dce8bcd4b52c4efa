import { once } from 'node:events';
import { connect } from 'node:net';
import { join } from 'node:path';
import { startCluster } from '../test/support/cluster.ts';
import { freePort } from '../test/support/loopback.ts';
import { launch } from '../test/support/processes.ts';
import { startRedis } from '../test/support/redis.ts';
import { scratchFolder } from '../test/support/scratch.ts';
import { send } from './client.ts';
import { BUN, CONTENDERS } from './contenders.ts';
import { pinned } from './machine.ts';

/** Each host with the Redis that its users would give it. */
const SHARED_STORE = { server: 'redis', worker: 'upstash' };

export const HOSTS = Object.entries(SHARED_STORE);
export const SETUPS = HOSTS.flatMap(([name, store]) => [
  [name, 'sqlite'],
  [name, store],
]);

function isListening(port) {
  const socket = connect(port, '127.0.0.1');
  return once(socket, 'connect')
    .then(Boolean, () => false)
    .finally(() => socket.destroy());
}

/** The processes of one case, with a mock provider for all of them. Disposing of it ends them. */
export class Rig extends AsyncDisposableStack {
  static async start() {
    const rig = new Rig();
    const url = await rig.#runOnBun('provider.ts');
    rig.provider = { url, base: url, calls: async () => Number((await send(`${url}/calls`)).bytes) };
    return rig;
  }

  /** A rig on the same provider, for processes that should end sooner. */
  branch() {
    return Object.assign(new Rig(), { provider: this.provider });
  }

  folder() {
    return this.adopt(scratchFolder(), (folder) => folder.remove()).path;
  }

  /** Starts a contender on its own core. `store` is 'sqlite', 'redis', 'cluster' or 'upstash'. */
  async contender(name, { store: kind = SHARED_STORE[name], ...options } = {}) {
    const store = kind && kind !== 'sqlite' ? await this.#redis(kind) : undefined;
    const place = { ...options, store, provider: this.provider, port: await freePort(), folder: this.folder() };
    const {
      command,
      env,
      base = '',
      isCeiling,
    } = await CONTENDERS[name]({ ...place, atEnd: (end) => this.defer(end) });
    const startedAt = performance.now();
    const program = await this.#run(place.port, ...pinned(command), { env, cwd: place.folder });
    const url = `http://127.0.0.1:${place.port}`;
    const isReprise = name in SHARED_STORE;
    if (isReprise && !options.isLeftCold) await send(`${url}/healthz`);
    const readyMs = performance.now() - startedAt;
    return { name, url, base: url + base, isCeiling, isReprise, readyMs, pids: program.pids(), redis: store?.redis };
  }

  async #redis(kind) {
    const redis = this.adopt(await (kind === 'cluster' ? startCluster() : startRedis()), (started) => started.stop());
    if (kind !== 'upstash') return { redis, env: redis.env };
    const url = await this.#runOnBun('rest-front.ts', redis.url);
    return { redis, env: { UPSTASH_REDIS_REST_URL: url, UPSTASH_REDIS_REST_TOKEN: 'benchmark' } };
  }

  async #runOnBun(file, ...args) {
    const port = await freePort();
    const path = join(import.meta.dirname, 'programs', file);
    await this.#run(port, BUN, ['--no-env-file', path, `${port}`, ...args], { env: { NODE_ENV: 'production' } });
    return `http://127.0.0.1:${port}`;
  }

  async #run(port, ...launching) {
    const program = this.adopt(launch(...launching), (started) => started.kill());
    await program.until(() => isListening(port));
    return program;
  }
}
