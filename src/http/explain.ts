import type { Cache } from '../cache/cache.ts';
import type { Call } from '../call.ts';
import { Fault } from '../fault.ts';
import { type Comparison, compare } from '../insight/compare.ts';
import { type Explanation, examine } from '../insight/examine.ts';
import { invalidRequest } from './admin-body.ts';
import { readRequests } from './explain-body.ts';
import { address, readHeaders } from './parse-call.ts';
import { admit } from './team-access.ts';

/** The comparison is there when two requests were sent. */
export interface ExplainReply extends Partial<Comparison> {
  requests: Explanation[];
}

export async function explain(cache: Cache, request: Request): Promise<ExplainReply> {
  const calls = (await readRequests(request)).map((described, index) => toCall(cache, described, index));
  const examined = await Promise.all(calls.map((call) => examine(cache, call)));
  const [first, second] = examined;
  return { ...(first && second && compare(first, second)), requests: examined.map(({ explanation }) => explanation) };
}

function toCall({ config, host }: Cache, request: Request, index: number): Call {
  try {
    const call = address(config, request, host.now());
    readHeaders(call);
    if (config.members.length > 0) admit(call, config.members);
    return call;
  } catch (error) {
    if (!(error instanceof Fault)) throw error;
    throw invalidRequest(`requests.${index} would be refused with ${error.status}. ${error.message}`);
  }
}
