import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';

/**
 * A port that nothing listens on. It is below the range that the system hands to outgoing connections,
 * so none of those can take it before a process binds it, or while that process restarts.
 */
export async function freePort() {
  for (;;) {
    const port = randomInt(20_000, 32_000);
    const probe = createServer().listen(port, '127.0.0.1');
    try {
      await once(probe, 'listening');
      await once(probe.close(), 'close');
      return port;
    } catch (error) {
      if (error.code !== 'EADDRINUSE') throw error;
    }
  }
}

/** An HTTP server on loopback. `handle(request, bytes, response)` gets Node's objects and the whole body. */
export async function serveOnLoopback(handle, port = 0) {
  // Idle connections are never closed from this side: a close that crosses a new request would fail it at random.
  const server = createServer({ keepAliveTimeout: 0, requestTimeout: 0, noDelay: true }, async (request, response) => {
    const bytes = await buffer(request).catch(() => undefined);
    if (bytes) await handle(request, bytes, response);
  });
  await once(server.listen({ port, host: '127.0.0.1', backlog: 4096 }), 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    async stop() {
      server.close();
      server.closeAllConnections();
    },
  };
}
