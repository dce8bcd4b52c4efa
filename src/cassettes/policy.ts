import type { Bytes } from '../bytes.ts';
import { type Ask, toAsk } from '../cache/ask.ts';
import { reachObjection } from '../cache/policy.ts';
import { type Head, verdictOn } from '../cache/storable.ts';
import type { Call } from '../call.ts';
import { isObject } from '../json.ts';
import { parseBody } from '../key/body.ts';
import type { NotStoredReason } from '../reasons.ts';
import type { Captured } from './capture.ts';
import type { Cassette } from './format.ts';

/** Undefined unless the call is one that an LLM API's description can judge. */
export function askOf(call: Call, bytes: Bytes, key: string): Ask | undefined {
  const body = call.api && parseBody(bytes);
  if (!call.api || typeof body !== 'object' || !isObject(body.value)) return undefined;
  return toAsk(call, call.api, bytes, {
    key,
    targets: [],
    traits: call.api.describe(body.value, call.path, call.query),
  });
}

/** Whether the cache would give identical calls one answer. */
export function isShared(ask: Ask | undefined): boolean {
  if (!ask) return false;
  const { noStore, refresh } = ask.call.directives;
  return !noStore && !refresh && !reachObjection(ask.call, ask.traits);
}

/** The provider failed, as opposed to giving an answer, such as a refusal, that the cache would not keep. */
const FAILURES: (NotStoredReason | undefined)[] = ['error-body', 'unfinished'];
/** Another service's 404 or 409 tells of its state. An LLM API also uses 400 and 404 for a bad key or address. */
const isTrouble = (status: number) => status >= 500 || [401, 402, 403, 407, 408, 429].includes(status);

export function playsOf(ask: Ask | undefined, head: Head, { bytes, ending }: Captured): Cassette['plays'] {
  if (ending !== 'whole' || (ask ? head.status >= 300 : isTrouble(head.status))) return 'failure';
  if (!ask) return 'once';
  const { notStored } = verdictOn(ask, head, bytes);
  if (FAILURES.includes(notStored)) return 'failure';
  return !notStored && isShared(ask) ? 'always' : 'once';
}
