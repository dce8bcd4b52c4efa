import { createClient, RESP_TYPES } from '@redis/client';
import { freePort } from './loopback.ts';
import { launch } from './processes.ts';
import { scratchFolder } from './scratch.ts';

/** A connected client that reconnects by itself. `options` are those of `createClient`. */
export function connectRedis(url, options = {}) {
  const client = createClient({ url, RESP: 2, socket: { reconnectStrategy: 25 }, ...options });
  // A lost connection shows in the commands that it fails.
  return client.on('error', () => {}).connect();
}

/** Command options that make a client give strings as Buffers. */
export const AS_BYTES = { typeMapping: { [RESP_TYPES.BLOB_STRING]: Buffer } };

/**
 * A real `redis-server` from PATH, or the program in `REDIS_SERVER`, on loopback.
 * `args` go to it as they are.
 * It keeps nothing on disk unless a test sends SAVE, which the next `restart` then loads.
 */
export async function startRedis({ args = [], password = '' } = {}) {
  const port = await freePort();
  const folder = scratchFolder();
  const url = `redis://${password && `:${encodeURIComponent(password)}@`}127.0.0.1:${port}`;
  let server;

  async function boot() {
    const fixed = ['--port', `${port}`, '--bind', '127.0.0.1', '--dir', folder.path, '--save', ''];
    server = launch(process.env.REDIS_SERVER ?? 'redis-server', [...fixed, '--requirepass', password, ...args]);
    await server.until(() => server.output().includes('Ready to accept connections'));
  }

  await boot();
  const client = await connectRedis(url);
  return {
    url,
    port,
    /** The variables that point the server host at it. */
    env: { REDIS_URL: url },
    client,
    /** The value of a key as a Buffer, or null. */
    bytes: (key) => client.sendCommand(['GET', key], AS_BYTES),
    flush: () => client.flushAll(),
    kill: () => server.kill(),
    /** Kills it if it is running, and starts it again on the same port. */
    async restart() {
      await server.kill();
      await boot();
    },
    /** Until `thaw`, it accepts connections and never answers. */
    freeze: () => server.signal('SIGSTOP'),
    thaw: () => server.signal('SIGCONT'),
    async stop() {
      if (client.isOpen) client.destroy();
      await server.kill();
      folder.remove();
    },
  };
}
