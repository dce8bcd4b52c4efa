import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { RedisStore } from '../../src/store/redis/redis-store.ts';
import { UpstashTransport } from '../../src/store/redis/upstash.ts';
import { connectTransport } from '../races/deployment.ts';
import { STORE_METHODS } from '../races/instance.ts';
import { freePort } from '../support/loopback.ts';
import { launch, projectRoot } from '../support/processes.ts';
import { scratchFolder } from '../support/scratch.ts';
import { startStore } from '../support/stores.ts';
import { workerdCommand } from '../support/workerd.ts';
import { remoteStore } from './rpc.ts';

const BUN = join(projectRoot, 'node_modules/.bin/bun');

async function overTcp() {
  const backing = await startStore('redis');
  const transport = await connectTransport(backing.redis.url);
  const stop = () => {
    transport.close();
    return backing.stop();
  };
  return { store: new RedisStore(transport, Date.now), stop };
}

async function overRest(textOnly) {
  const { env, stop } = await startStore('upstash', { textOnly });
  const options = { url: env.UPSTASH_REDIS_REST_URL, token: env.UPSTASH_REDIS_REST_TOKEN, textOnly, fetch };
  return { store: new RedisStore(new UpstashTransport(options), Date.now), stop };
}

async function inProgram(commandFor) {
  const folder = scratchFolder();
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const [command, ...args] = commandFor(port, folder.path);
  const program = launch(command, args);
  await program.until(() => fetch(url).then(Boolean, () => false));
  return { store: remoteStore(url, STORE_METHODS), stop: () => program.kill().then(folder.remove) };
}

function onWorkerd(port, folder) {
  const bundle = join(folder, 'bundle/index.js');
  const external = ['--external', 'cloudflare:*'];
  execFileSync(BUN, ['build', join(import.meta.dirname, 'on-workerd.ts'), ...external, '--outfile', bundle]);
  return workerdCommand({ bundle, folder, port, durableObjects: { STORE: 'EmbeddedStore' } });
}

/** Every store, on the runtime that it ships on where that matters. */
export const EVERY_STORE = {
  'Redis over TCP': overTcp,
  'Redis over REST': () => overRest(false),
  'Redis over text-only REST': () => overRest(true),
  'SQLite on Bun': () => inProgram((port, folder) => [BUN, join(import.meta.dirname, 'on-bun.ts'), `${port}`, folder]),
  'SQLite in a Durable Object': () => inProgram(onWorkerd),
};
