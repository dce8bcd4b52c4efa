import type { Api } from '../apis/api.ts';
import { ConfigMistake } from '../config/mistake.ts';
import { Fault } from '../fault.ts';

/** An unexpected error's message may quote a request, so only its kind and place are logged. */
export function toFault(error: unknown, log: (line: string) => void): Fault {
  if (error instanceof Fault) return error;
  if (error instanceof ConfigMistake) return new Fault(500, 'invalid_configuration', error.message);
  const { name, stack = '' } = error instanceof Error ? error : new Error();
  const frames = stack.split('\n').filter((line) => /^\s+at .*:\d+:\d+\)?$/.test(line));
  log([`Reprise failed on a request: ${name}`, ...frames].join('\n'));
  return new Fault(500, 'internal_error', 'Reprise failed on this request. Its log says where.');
}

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
