// The mock provider, on Bun: it shares a core with the load, so a call must cost next to nothing.
// A request's `mock` field steers the reply: `waitMs` before it, `bytes` of text, or a stream of `events`
// that are `gapMs` apart, with a further `pauseMs` after the first and `holdMs` before the end. `isReady` is `longStream`.

import { embeddingsFor } from '../../test/support/answers/embeddings.ts';
import { DONE, dataEvent } from '../../test/support/answers/reply.ts';
import { answerTo, completion, longStream, prose, replyHead, USAGE } from '../prompts.ts';

const AS_JSON = { headers: { 'content-type': 'application/json' } };
const AS_EVENTS = { headers: { 'content-type': 'text/event-stream' } };
let calls = 0;

function eventStream(serial, asked, { events = 20, gapMs = 0, pauseMs = 0, holdMs = 0 }) {
  const head = replyHead(serial, 'chat.completion.chunk');
  const event = (delta, finish_reason = null) => dataEvent({ ...head, choices: [{ index: 0, delta, finish_reason }] });
  const word = event({ content: ' word' });
  return new ReadableStream({
    type: 'direct',
    async pull(out) {
      out.write(event({ role: 'assistant', content: answerTo(asked) }));
      for (let sent = 1; sent < events; sent++) {
        // Each event is a write of its own, as from a real provider.
        await out.flush();
        const waitMs = sent === 1 ? gapMs + pauseMs : gapMs;
        await (waitMs ? Bun.sleep(waitMs) : new Promise(setImmediate));
        out.write(gapMs ? event({ content: ` sent at ${performance.now()}` }) : word);
      }
      await out.flush();
      if (holdMs) await Bun.sleep(holdMs);
      out.write(event({}, 'stop') + dataEvent({ ...head, choices: [], usage: USAGE }) + DONE);
      await out.end();
    },
  });
}

/** With no stated length, as any stream. */
const inOneGo = (text) =>
  new ReadableStream({
    type: 'direct',
    async pull(out) {
      out.write(text);
      await out.flush();
      await out.end();
    },
  });

async function chat(request) {
  const serial = ++calls;
  const { messages, stream, mock = {} } = await request.json();
  const asked = messages.at(-1).content;
  if (mock.waitMs) await Bun.sleep(mock.waitMs);
  if (mock.isReady) return new Response(inOneGo(longStream(asked)), AS_EVENTS);
  if (stream) return new Response(eventStream(serial, asked, mock), AS_EVENTS);
  return new Response(completion(serial, asked, mock.bytes && prose(mock.bytes)), AS_JSON);
}

async function embeddings(request) {
  calls++;
  return Response.json(embeddingsFor(await request.json()));
}

const answering = (reply) => (request) => request.arrayBuffer().then(() => Response.json(reply));

/** While it waits it reads nothing, so the sender must hold back. */
async function upload(request) {
  calls++;
  await Bun.sleep(Number(new URL(request.url).searchParams.get('waitMs')));
  let bytes = 0;
  for await (const chunk of request.body) bytes += chunk.length;
  return Response.json({ object: 'file', bytes });
}

Bun.serve({
  hostname: '127.0.0.1',
  port: Number(process.argv[2]),
  idleTimeout: 0,
  maxRequestBodySize: Number.MAX_SAFE_INTEGER,
  routes: {
    '/v1/chat/completions': chat,
    '/v1/embeddings': embeddings,
    '/v1/messages': answering({ type: 'message', content: [{ type: 'text', text: 'Yes.' }], stop_reason: 'end_turn' }),
    '/v1/audio/transcriptions': answering({ text: 'Hello.' }),
    '/v1/files': upload,
    '/calls': () => Response.json(calls),
  },
});
