// Upstash's REST front over a real Redis, on Bun: only the forms that the Worker uses, with no checks and no records.
import { ErrorReply } from '@redis/client';
import { AS_BYTES, connectRedis } from '../../test/support/redis.ts';

const [port, redisUrl] = process.argv.slice(2);
// The client's own time-out costs a timer per command.
const redis = await connectRedis(redisUrl, { disableOfflineQueue: true, commandOptions: { timeout: undefined } });

async function asResp2(command) {
  const bytes = await redis.sendCommand(command, AS_BYTES);
  return new Response(Buffer.concat([Buffer.from(`$${bytes.length}\r\n`), bytes, Buffer.from('\r\n')]));
}

async function single(request) {
  const command = (await request.json()).map(String);
  if (request.headers.has('upstash-response-format')) return asResp2(command);
  return Response.json({ result: await redis.sendCommand(command) });
}

Bun.serve({
  hostname: '127.0.0.1',
  port: Number(port),
  idleTimeout: 0,
  maxRequestBodySize: 10 * 1024 * 1024,
  routes: {
    '/': single,
    '/EVALSHA/*': async (request) =>
      asResp2([...new URL(request.url).pathname.slice(1).split('/'), Buffer.from(await request.arrayBuffer())]),
  },
  error: (error) => Response.json({ error: error.message }, { status: error instanceof ErrorReply ? 400 : 500 }),
});
