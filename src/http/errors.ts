import type { Api } from '../apis/api.ts';
import { fromSender } from '../cache/request-body.ts';
import { type Fault, toFault } from '../fault.ts';
import type { Host } from '../host.ts';
import { MB } from '../limits.ts';
import type { ByteReader } from '../streams.ts';

export function errorBody({ status, code, message }: Fault, api?: Api): string {
  const type = status === 401 ? 'authentication_error' : status < 500 ? 'invalid_request_error' : 'server_error';
  return JSON.stringify(api?.errorBody?.({ status, type, code, message }) ?? { error: { message, type, code } });
}

export function errorResponse(fault: Fault, headers: Record<string, string> = {}): Response {
  const challenge: Record<string, string> = fault.status === 401 ? { 'www-authenticate': 'Bearer' } : {};
  return new Response(errorBody(fault), {
    status: fault.status,
    headers: { 'content-type': 'application/json', ...challenge, ...headers },
  });
}

export async function refuse(host: Host, request: Request, error: unknown): Promise<Response> {
  await discard(host, request);
  return errorResponse(toFault(error, host.log));
}

const MAX_DISCARDED_BYTES = 32 * MB;

/**
 * Reads the rest of a refused body, within a bound. If it is left unread, workerd closes the socket under a caller
 * that is still sending, who then sees a reset and not the refusal.
 */
export async function discard(host: Host, request: Request, rest?: ByteReader): Promise<void> {
  const reader = rest ?? (request.body?.locked ? undefined : request.body?.getReader());
  if (!reader || Number(request.headers.get('content-length')) > MAX_DISCARDED_BYTES) return;
  try {
    for (let size = 0; size <= MAX_DISCARDED_BYTES; ) {
      const { value } = await fromSender(host, request, reader.read());
      if (!value) return;
      size += value.length;
    }
  } catch {
    // The caller has left.
  }
}
