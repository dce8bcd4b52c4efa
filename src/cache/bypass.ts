import type { Call } from '../call.ts';
import type { Host } from '../host.ts';
import { MAX_RELAYED_BYTES } from '../limits.ts';
import type { BypassReason } from '../reasons.ts';
import { type Body, forward, hasNoBody, type ProviderReply, relayedBody } from '../upstream/forward.ts';
import { cacheMiss, type Outcome } from './outcome.ts';
import { tooLarge } from './request-body.ts';

/** Relays a call and its reply as they come, holding neither. */
export async function bypass(host: Host, call: Call, reason: BypassReason, body: Body): Promise<Outcome> {
  const reply = await sendOn(host, call, reason, body, call.request.signal);
  return bypassed(call, reason, reply, relayedBody(reply));
}

export async function sendOn(host: Host, call: Call, reason: BypassReason, body: Body, signal?: AbortSignal) {
  if (call.directives.onlyIfCached) throw cacheMiss(`This request is not cached (${reason})`);
  if (!(body instanceof ReadableStream) || call.length !== undefined) {
    return forward(host, call, body, signal);
  }
  let size = 0;
  const counter = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller) {
      size += chunk.length;
      if (size > MAX_RELAYED_BYTES) controller.error(tooLarge());
      else controller.enqueue(chunk);
    },
  });
  try {
    return await forward(host, call, body.pipeThrough(counter), signal);
  } catch (error) {
    throw size > MAX_RELAYED_BYTES ? tooLarge() : error;
  }
}

export function bypassed(call: Call, reason: BypassReason, reply: ProviderReply, body: Body): Outcome {
  const { status, headers, length } = reply;
  if (call.method === 'HEAD' && length !== undefined) headers.set('content-length', String(length));
  return { cache: 'BYPASS', detail: reason, status, headers, body: hasNoBody(reply) ? null : body };
}
