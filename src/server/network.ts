import type { Network } from '../upstream/forward.ts';

const LOOPBACK = /^https?:\/\/(localhost|127(\.\d+){3}|\[::1\])(:\d+)?([/?]|$)/;

/** Bun would send even loopback calls through `HTTP_PROXY`, which cannot reach them and would see their tokens. */
export const proxyFor = (url: string) => (LOOPBACK.test(url) ? false : undefined);

/** The same, for a library that calls `fetch` by itself. */
export function exemptLoopbackFromProxy(url: string): void {
  if (!LOOPBACK.test(url)) return;
  const hosts = [process.env.no_proxy ?? process.env.NO_PROXY, new URL(url).hostname].filter(Boolean).join();
  Object.assign(process.env, { no_proxy: hosts, NO_PROXY: hosts });
}

/** Bun would cut off a provider that is silent for five minutes, and a reasoning model can be. */
const MAX_SILENCE_MS = 60 * 60_000;

export const bunNetwork: Network = {
  fetch(url, init) {
    (init as BunFetchRequestInit).timeout = MAX_SILENCE_MS;
    (init as BunFetchRequestInit).proxy = proxyFor(url);
    // Bun would send these again if a reused connection broke, though the first may have been carried out.
    if (init.method === 'PUT' || init.method === 'DELETE') init.keepalive = false;
    return fetch(url, init);
  },
  decodes: ['gzip', 'x-gzip', 'br', 'deflate', 'zstd'],
};
