import { toBytes } from '../bytes.ts';
import type { Outcome } from '../cache/outcome.ts';
import { type ServeParts, serve } from '../cache/serve.ts';
import type { Call } from '../call.ts';
import { type Fault, toFault } from '../fault.ts';
import { admit } from './access.ts';
import { discard, errorBody } from './errors.ts';
import { address, readHeaders } from './parse-call.ts';
import { respond } from './respond.ts';
import { sending } from './sending.ts';

/** Answers a request to `/<provider>/…`. */
export async function proxy(parts: ServeParts, request: Request): Promise<Response> {
  const { config, host, report } = parts;
  const call = address(config, request, host.now());
  let outcome: Outcome;
  try {
    readHeaders(call);
    if (config.members.length > 0) admit(call, config.members);
    outcome = await serve(parts, call);
  } catch (error) {
    await discard(host, request);
    outcome = faultOutcome(toFault(error, host.log), call);
  }
  const { model = '', status, cache, detail } = outcome;
  const ms = host.now() - call.startedAt;
  const body = sending(host, request, outcome, (ending) =>
    report({ type: 'request', call, model, status, cache, detail, ending, ms }),
  );
  return respond(outcome, body, call.directives);
}

export function faultOutcome(fault: Fault, call: Call) {
  const { status, key, model } = fault;
  const reply = { status, headers: { 'content-type': 'application/json' }, body: toBytes(errorBody(fault, call.api)) };
  return key || fault.code === 'cache_miss'
    ? ({ cache: 'MISS', key, model, ...reply } as const)
    : ({ cache: 'BYPASS', detail: 'refused', ...reply } as const);
}
