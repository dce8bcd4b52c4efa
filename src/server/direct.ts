const LOOPBACK = /^https?:\/\/(localhost|127(\.\d+){3}|\[::1\])(:\d+)?([/?]|$)/;

/** Bun would send even loopback calls through `HTTP_PROXY`, which cannot reach them and would see their tokens. */
export const proxyFor = (url: string) => (LOOPBACK.test(url) ? false : undefined);
