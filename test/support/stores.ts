import { startCluster } from './cluster.ts';
import { startRedis } from './redis.ts';
import { startUpstash } from './upstash.ts';

/**
 * What stands behind a host: nothing for 'sqlite', a Redis for 'redis', three for 'cluster', and a Redis with the REST stand-in in
 * front for 'upstash'. `env` holds the variables that select it. `options` go to the stand-in.
 */
export async function startStore(kind, options = {}) {
  const redis = kind === 'sqlite' ? undefined : await (kind === 'cluster' ? startCluster() : startRedis());
  const upstash = kind === 'upstash' ? await startUpstash(redis, options) : undefined;
  return {
    kind,
    redis,
    upstash,
    env: (upstash ?? redis)?.env ?? {},
    async stop() {
      await upstash?.stop();
      await redis?.stop();
    },
  };
}
