import { TRUST_MS } from '../cache/purge/mirror.ts';
import { Failure } from './failure.ts';
import type { InstanceOptions } from './instance.ts';
import { listen } from './listen.ts';
import { notice } from './output.ts';

/**
 * A purge is passed round before it returns, since users see all workers as one instance:
 * `purged` goes from a worker to the primary and on to the others, and `heard` comes back the same way.
 */
export type Message = { type: 'ready' } | { type: 'purged' | 'heard'; id: string };

const RESTART_AFTER_MS = 500;

/** Numbers messages and waits for their `heard`. After `TRUST_MS` the listener reads the log by itself anyway. */
export class Announcements {
  readonly #waiting = new Map<string, () => void>();

  async announce(send: (message: Message) => void): Promise<void> {
    const id = crypto.randomUUID();
    await new Promise<void>((resolve) => {
      this.#waiting.set(id, resolve);
      setTimeout(resolve, TRUST_MS).unref();
      send({ type: 'purged', id });
    });
    this.#waiting.delete(id);
  }

  heard(id: string): void {
    this.#waiting.get(id)?.();
  }
}

/** Runs `count` worker processes on one port, and replaces any that dies. */
export async function startCluster(count: number, given: InstanceOptions, env: Record<string, string | undefined>) {
  if (process.platform !== 'linux') throw new Failure('--workers needs Linux, which alone shares a port evenly.');
  // Workers share their port with anyone who asks, another Reprise included. This makes sure that it is free.
  const probe = listen(given, () => new Response(null, { status: 503 }));
  const options = { ...given, port: probe.port as number, shared: true };
  await probe.stop(true);

  const workers = new Set<Bun.Subprocess>();
  const announcements = new Announcements();
  let draining = false;

  const tell = (worker: Bun.Subprocess, message: Message) => {
    try {
      worker.send(message);
    } catch {
      // It has just died, and its memory with it.
    }
  };
  const relay = async (id: string, from: Bun.Subprocess) => {
    const others = [...workers].filter((worker) => worker !== from);
    await Promise.all(others.map((worker) => announcements.announce((message) => tell(worker, message))));
    tell(from, { type: 'heard', id });
  };
  const spawn = () =>
    new Promise<boolean>((resolve) => {
      const command = [process.execPath, '--no-orphans', ...process.execArgv, `${import.meta.dir}/cluster-worker.ts`];
      const worker = Bun.spawn([...command, JSON.stringify(options)], {
        env,
        stdio: ['ignore', 'inherit', 'inherit'],
        ipc(message: Message) {
          if (message.type === 'ready') resolve(true);
          else if (message.type === 'heard') announcements.heard(message.id);
          else void relay(message.id, worker);
        },
      });
      workers.add(worker);
      worker.exited.then((code) => {
        workers.delete(worker);
        resolve(false);
        if (draining) return;
        notice(`A worker ended with code ${code}. Starting another.`);
        setTimeout(() => draining || spawn(), RESTART_AFTER_MS);
      });
    });
  const drain = async () => {
    draining = true;
    for (const worker of workers) worker.kill('SIGTERM');
    await Promise.all([...workers].map((worker) => worker.exited));
  };

  if ((await Promise.all(Array.from({ length: count }, spawn))).includes(false)) {
    await drain();
    throw new Failure('A worker did not start.');
  }
  return { port: options.port, drain };
}
