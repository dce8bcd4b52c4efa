// Calls for `send` and `begin`. Each has a prompt of its own, so tests that share a host never meet in its cache.
import { randomUUID } from 'node:crypto';
import { dataEvent } from '../support/answers/reply.ts';
import { Gate } from '../support/gate.ts';
import { ADMIN_TOKEN } from '../support/hosts.ts';

export const API_KEY = 'sk-provider-key-for-tests';
export const MODEL = 'gpt-4o-mini';
export const MB = 1024 * 1024;

export const unique = (word = 'prompt') => `${word}-${randomUUID()}`;

export const said = (content = unique()) => [{ role: 'user', content }];

export const post = (path, body) => ({ path, body, headers: { authorization: `Bearer ${API_KEY}` } });

export const chat = (fields = {}, base = '/openai/v1') =>
  post(`${base}/chat/completions`, { model: MODEL, messages: said(), ...fields });

export const responses = (fields = {}) => post('/openai/v1/responses', { model: MODEL, input: unique(), ...fields });

export const embeddings = (input, fields = {}) =>
  post('/openai/v1/embeddings', { model: 'text-embedding-3-small', input, ...fields });

export const messages = (fields = {}, base = '/anthropic') => ({
  path: `${base}/v1/messages`,
  headers: { 'x-api-key': API_KEY, 'anthropic-version': '2023-06-01' },
  body: { model: 'claude-haiku-4-5', max_tokens: 100, messages: said(), ...fields },
});

export const gemini = (method = 'generateContent', fields = {}) => ({
  path: `/gemini/v1beta/models/gemini-2.5-flash:${method}`,
  headers: { 'x-goog-api-key': API_KEY },
  body: { contents: [{ role: 'user', parts: [{ text: unique() }] }], ...fields },
});

export const purge = (targets) => ({
  path: '/_admin/purge',
  headers: { authorization: `Bearer ${ADMIN_TOKEN}` },
  body: targets,
});

export const STATS = { path: '/_admin/stats', headers: { authorization: `Bearer ${ADMIN_TOKEN}` } };

export const HEALTH = { path: '/healthz' };

export const ONLY_IF_CACHED = { 'cache-control': 'only-if-cached' };

/** The same call with other or more fields in its body. */
export const withFields = (call, fields) => ({ ...call, body: { ...call.body, ...fields } });

export const withHeaders = (call, headers) => ({ ...call, headers: { ...call.headers, ...headers } });

/** The same call with JSON text added to its body, for what a JavaScript value cannot say. */
export const withText = (call, members) => ({ ...call, body: `${JSON.stringify(call.body).slice(0, -1)},${members}}` });

/** The body of a chat reply with one choice. */
export const chatAnswer = (message, finish_reason = 'stop') => ({
  id: unique('chatcmpl'),
  object: 'chat.completion',
  choices: [{ index: 0, message: { role: 'assistant', ...message }, finish_reason }],
});

/** A provider script that puts `steps` (gates, RESET, more chunks) after the first chunk of the usual reply. */
export const afterFirstChunk = (...steps) => ({ chunks: ([first, ...rest]) => [first, ...steps, ...rest] });

/** A provider script that sends half of the usual JSON reply, then `steps`, then the rest. */
export const halfway = (...steps) => ({
  chunks: ([body]) => [body.slice(0, body.length / 2), ...steps, body.slice(body.length / 2)],
});

/**
 * A provider script for a long stream that says one more word at each `drip()`, and ends at `finish()`.
 * workerd learns that a caller has left only when it next writes to it, so a test of that must keep the words coming.
 */
export function dripping() {
  const gates = Array.from({ length: 1_000 }, () => new Gate());
  const word = dataEvent({ choices: [{ index: 0, delta: { content: 'more ' }, finish_reason: null }] });
  return {
    script: afterFirstChunk(...gates.flatMap((gate) => [gate, word])),
    drip: () => gates.shift().open(),
    finish() {
      for (const gate of gates) gate.open();
    },
  };
}

/** Scripts the two calls of an upload to Gemini. */
export const scriptUpload = (provider) =>
  provider.next(
    { headers: { 'x-goog-upload-url': `${provider.url}/upload/v1beta/files?upload_id=1` } },
    { headers: { 'x-goog-upload-status': 'final' }, json: { file: { name: 'files/a' } } },
  );

/** A multipart call with a boundary of its own. A part is `{ name, value }` or `{ name, filename, base64 }`. */
export async function form(path, parts) {
  const data = new FormData();
  for (const { name, value, filename, contentType: type, base64 } of parts)
    data.append(name, value ?? new File([Buffer.from(base64, 'base64')], filename, { type }));
  const encoded = new Response(data);
  const call = post(path, Buffer.from(await encoded.arrayBuffer()));
  return withHeaders(call, { 'content-type': encoded.headers.get('content-type') });
}
