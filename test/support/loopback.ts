import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';

/**
 * Claims a port for as long as this process lives, or gives false. Test files run side by side, and a port lies unused
 * while its program starts or restarts. So the claim is the UDP port of that number, which no other file can then bind.
 */
export async function claimPort(port) {
  const claim = createSocket('udp4').unref();
  try {
    await once(claim.bind(port, '127.0.0.1'), 'listening');
    const probe = createServer();
    await once(probe.listen(port, '127.0.0.1'), 'listening');
    await once(probe.close(), 'close');
    return true;
  } catch (error) {
    claim.close();
    if (error.code !== 'EADDRINUSE') throw error;
    return false;
  }
}

/** A claimed port that nothing listens on. It is below the range that systems hand to outgoing connections. */
export async function freePort() {
  for (;;) {
    const port = randomInt(11_000, 16_000);
    if (await claimPort(port)) return port;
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
