// Upstash's REST front over a real Redis, on Bun: only the forms that the Worker uses, with no checks and no records.
import { ErrorReply } from '@redis/client';
import { AS_BYTES, connectRedis } from '../../test/support/redis.ts';

const [port, redisUrl] = process.argv.slice(2);
// The client's own time-out costs a timer per command.
const redis = await connectRedis(redisUrl, { disableOfflineQueue: true, commandOptions: { timeout: undefined } });

const asItem = (command) =>
  redis.sendCommand(command.map(String)).then(
    (result) => ({ result }),
    ({ message }) => ({ error: message }),
  );

async function single(request) {
  const command = (await request.json()).map(String);
  if (!request.headers.has('upstash-response-format'))
    return Response.json({ result: await redis.sendCommand(command) });
  const bytes = await redis.sendCommand(command, AS_BYTES);
  return new Response(Buffer.concat([Buffer.from(`$${bytes.length}\r\n`), bytes, Buffer.from('\r\n')]));
}

async function set(request) {
  const seconds = request.url.slice(request.url.lastIndexOf('=') + 1);
  const value = Buffer.from(await request.arrayBuffer());
  return Response.json({ result: await redis.sendCommand(['SET', request.params.key, value, 'EX', seconds]) });
}

Bun.serve({
  hostname: '127.0.0.1',
  port: Number(port),
  idleTimeout: 0,
  maxRequestBodySize: 10 * 1024 * 1024,
  routes: {
    '/': single,
    '/set/:key': set,
    '/pipeline': async (request) => Response.json(await Promise.all((await request.json()).map(asItem))),
  },
  error: (error) => Response.json({ error: error.message }, { status: error instanceof ErrorReply ? 400 : 500 }),
});
