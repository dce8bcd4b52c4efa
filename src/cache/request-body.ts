import type { Bytes } from '../bytes.ts';
import { type Call, headerOf } from '../call.ts';
import { Fault } from '../fault.ts';
import { MAX_CACHED_BYTES, MAX_RELAYED_BYTES, MB } from '../limits.ts';
import type { BypassReason } from '../reasons.ts';
import type { Body } from '../upstream/forward.ts';
import { readWhile } from '../upstream/streams.ts';
import type { Claim } from './buffers.ts';

/** A body is held once by us and once by `fetch`. */
const COPIES = 2;

export const tooLarge = () =>
  new Fault(413, 'request_too_large', `The request body is over Reprise's limit of ${MAX_RELAYED_BYTES / MB} MB.`);

/** The body as a stream, for a request that is only relayed. */
export function unreadBody({ request, method, length }: Call): Body {
  return method === 'GET' || method === 'HEAD' || length === 0 ? null : request.body;
}

/** Reads a body to be keyed, or says why not and gives it back as a stream. */
export async function readBody(call: Call, claim: Claim): Promise<Bytes | { reason: BypassReason; body: Body }> {
  const { request, headers, length } = call;
  if (call.method === 'GET') return new Uint8Array();
  const reason = obstacle(headers, length) ?? (claim.grow(COPIES * (length ?? 0)) ? undefined : 'buffers-full');
  if (reason) return { reason, body: unreadBody(call) };

  try {
    if (length !== undefined || !request.body) return new Uint8Array(await request.arrayBuffer());
    let size = 0;
    const body = await readWhile(request.body, (chunk, total) => {
      size = total;
      return total <= MAX_CACHED_BYTES && claim.grow(COPIES * chunk);
    });
    return body instanceof Uint8Array ? body : { reason: size > MAX_CACHED_BYTES ? 'too-large' : 'buffers-full', body };
  } catch {
    throw new Fault(400, 'incomplete_request', 'The request body broke off before its end.');
  }
}

function obstacle(headers: Call['headers'], length = 0): BypassReason | undefined {
  const encoding = headerOf(headers, 'content-encoding');
  if (encoding && encoding.toLowerCase() !== 'identity') return 'compressed';
  if (/^multipart\//i.test(headerOf(headers, 'content-type') ?? '')) return 'not-json';
  return length > MAX_CACHED_BYTES ? 'too-large' : undefined;
}
