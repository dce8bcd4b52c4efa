// A mock provider that speaks the OpenAI, DeepSeek, Anthropic and Gemini APIs under any path prefix.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { brotliCompressSync, gzipSync } from 'node:zlib';
import { Router } from 'itty-router';
import * as anthropic from './answers/anthropic.ts';
import { embeddings } from './answers/embeddings.ts';
import { geminiMethods } from './answers/gemini.ts';
import * as openai from './answers/openai.ts';
import { jsonReply } from './answers/reply.ts';
import { Gate } from './gate.ts';
import { serveOnLoopback } from './loopback.ts';

/** In a script's `chunks`: break the connection here. As its `before`: break it before the head. */
export const RESET = Symbol('reset');

const COMPRESSORS = { gzip: gzipSync, br: brotliCompressSync };

const fromBody = (answer) => (request) => answer(JSON.parse(request.bytes));

const router = Router({ catch: ({ message }) => jsonReply({ error: { message, type: 'invalid_request_error' } }, 400) })
  .post('*/chat/completions', fromBody(openai.chat))
  .post('*/completions', fromBody(openai.completion))
  .post('*/responses', fromBody(openai.response))
  .post('*/embeddings', fromBody(embeddings))
  .post('*/moderations', fromBody(openai.moderation))
  .post('*/audio/speech', fromBody(openai.speech))
  .post('*/v1/messages', fromBody(anthropic.message))
  .post('*/v1/messages/count_tokens', fromBody(anthropic.countTokens))
  .post('*/models/*', ({ url, bytes }) => {
    const [model, method] = new URL(url).pathname.split('/').at(-1).split(':');
    return geminiMethods[method]?.(JSON.parse(bytes), model);
  })
  // Any other path stands for a plain JSON service.
  .all('*', ({ method, path, bytes }) => jsonReply({ id: randomUUID(), method, path, size: bytes.length }));

/** Lays a script over the usual reply. */
function scripted(usual, script) {
  const base = script.json === undefined ? usual : jsonReply(script.json);
  const headers = { ...base.headers, 'x-request-id': `req_${randomUUID()}`, ...script.headers };
  let chunks = typeof script.chunks === 'function' ? script.chunks(base.chunks) : (script.chunks ?? base.chunks);
  if (script.encoding) {
    headers['content-encoding'] = script.encoding;
    chunks = [COMPRESSORS[script.encoding](Buffer.concat(chunks.map((chunk) => Buffer.from(chunk))))];
  }
  return { status: script.status ?? base.status, headers, chunks };
}

/**
 * `latencyMs` comes before each reply and `chunkMs` after each chunk; tests leave both at 0 and use gates.
 *
 * A script changes one reply. Every field is optional:
 * - `status`, `headers`: laid over the usual ones
 * - `json`: a value to answer with
 * - `chunks`: strings, bytes, gates and RESET in the order to send them, or a function from the usual chunks to those
 * - `encoding`: 'gzip' or 'br'
 * - `before`: a gate to wait at before the head, or RESET
 */
export async function startProvider({ port = 0, latencyMs = 0, chunkMs = 0 } = {}) {
  const calls = [];
  const scripts = [];
  let standing = {};

  const server = await serveOnLoopback(async ({ method, url: path, headers, socket }, bytes, response) => {
    const sent = [];
    const call = {
      method,
      /** With the query. */
      path,
      headers,
      bytes,
      get json() {
        return JSON.parse(bytes);
      },
      /** The bytes of the reply so far. */
      get reply() {
        return Buffer.concat(sent);
      },
      /** 'open', then 'finished', 'reset' by its script, or 'cancelled' by the caller. */
      state: 'open',
    };
    calls.push(call);
    response.on('close', () => {
      if (call.state === 'open') call.state = response.writableEnded ? 'finished' : 'cancelled';
    });

    async function take(step) {
      if (step instanceof Gate) return step.pass();
      if (step === RESET) {
        call.state = 'reset';
        return socket.destroy();
      }
      sent.push(Buffer.from(step));
      await new Promise((resolve) => response.write(step, resolve));
      if (chunkMs) await sleep(chunkMs);
    }

    const given = scripts.shift() ?? standing;
    const script = (typeof given === 'function' ? given(call) : given) ?? {};
    const reply = scripted(await router.fetch({ method, url: server.url + path, path, bytes }), script);
    if (latencyMs) await sleep(latencyMs);
    if (script.before) await take(script.before);
    if (call.state !== 'open') return;
    response.writeHead(reply.status, reply.headers).flushHeaders();
    for (const step of reply.chunks) if (call.state === 'open') await take(step);
    if (call.state === 'open') response.end();
  }, port);

  return {
    ...server,
    /** Every call received, oldest first. */
    calls,
    /** Scripts the next calls, one script each. A script may also be a function from the call to a script. */
    next(...more) {
      scripts.push(...more);
    },
    /** Scripts every call that `next` does not. */
    always(script) {
      standing = script;
    },
    /** Forgets the calls and the scripts. */
    reset() {
      calls.length = 0;
      scripts.length = 0;
      standing = {};
    },
  };
}
