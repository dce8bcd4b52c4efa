import { toBytes } from '../bytes.ts';
import type { Cache } from '../cache/cache.ts';
import type { Outcome } from '../cache/outcome.ts';
import { serve } from '../cache/serve.ts';
import type { Call } from '../call.ts';
import type { Fault } from '../fault.ts';
import { discard } from './discard.ts';
import { errorBody, toFault } from './errors.ts';
import { address, readHeaders } from './parse-call.ts';
import { respond } from './respond.ts';
import { admit } from './team-access.ts';

/** Answers a request to `/<provider>/…`. */
export async function proxy(cache: Cache, request: Request): Promise<Response> {
  const { config, host } = cache;
  const call = address(config, request, host.now());
  let outcome: Outcome;
  try {
    readHeaders(call);
    if (config.members.length > 0) admit(call, config.members);
    outcome = await serve(cache, call);
  } catch (error) {
    await discard(request);
    outcome = faultOutcome(toFault(error, host.log), call);
  }
  cache.report({
    type: 'request',
    provider: call.provider.name,
    api: call.api?.name ?? 'other',
    model: outcome.model ?? '',
    method: call.method,
    member: call.member,
    status: outcome.status,
    cache: outcome.cache,
    detail: outcome.detail,
    ms: host.now() - call.startedAt,
  });
  return respond(outcome, call.directives);
}

export function faultOutcome(fault: Fault, call: Call): Outcome {
  const { status, key } = fault;
  const reply = { status, headers: { 'content-type': 'application/json' }, body: toBytes(errorBody(fault, call.api)) };
  return key || fault.code === 'cache_miss'
    ? { cache: 'MISS', key, ...reply }
    : { cache: 'BYPASS', detail: 'refused', ...reply };
}
