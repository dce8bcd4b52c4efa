import type { Api } from '../apis/api.ts';
import type { Cache } from '../cache/cache.ts';
import { consider } from '../cache/policy.ts';
import type { Call } from '../call.ts';
import { canonicalBody, parseBody } from '../key/body.ts';
import { rulesFor } from '../key/rules.ts';
import { keyedHeaders } from '../key/scope.ts';
import { strip } from '../key/strip.ts';
import type { BypassReason } from '../reasons.ts';

const MAX_STRIPPED_PATHS = 100;

/** What the cache would make of a request. It names headers and fields, and holds none of their values. */
export interface Explanation {
  provider: string;
  api: string | null;
  /** Whether a complete answer would be stored. */
  cacheable: boolean;
  /** Why not. */
  reason?: BypassReason;
  /** What `X-Cache-Key` would be. */
  key: string | null;
  /** The paths of the body's fields that the key leaves out. */
  stripped: string[];
  /** Parsing would lose something of this body, so its exact bytes are keyed and nothing is stripped. */
  keyedOnBytes: boolean;
  headers: { counted: string[]; ignored: string[] };
}

export interface Examined {
  call: Call;
  explanation: Explanation;
  /** Stripped. Absent if it was not read, or is not JSON. */
  body?: unknown;
}

/** Takes a call along the path of a request as far as its key, and touches neither the store nor the provider. */
export async function examine(cache: Cache, call: Call): Promise<Examined> {
  const { key, reason, bytes } = await keyOf(cache, call);
  const { body, stripped = [], keyedOnBytes = false } = call.api && bytes ? stripBody(call, call.api, bytes) : {};
  const counted = [...countedHeaders(call).keys()];
  const ignored = [...call.request.headers.keys()].filter(
    (name) => !counted.includes(name) && name !== 'content-length',
  );
  const explanation: Explanation = {
    provider: call.provider.name,
    api: call.api?.name ?? null,
    cacheable: key !== undefined,
    reason,
    key: key ?? null,
    stripped,
    keyedOnBytes,
    headers: { counted, ignored },
  };
  return { call, explanation, body };
}

/** The headers that a key holds, those addressed to the cache included. */
export function countedHeaders(call: Call): Map<string, string> {
  const { namespace, sample } = call.directives;
  const headers = new Map(keyedHeaders(call));
  if (namespace) headers.set('x-cache-namespace', namespace);
  if (sample !== undefined) headers.set('x-cache-sample', String(sample));
  return headers;
}

async function keyOf(cache: Cache, call: Call): Promise<{ key?: string; reason?: BypassReason; bytes?: Uint8Array }> {
  const claim = cache.buffers.claim();
  try {
    const considered = await consider(cache, call, claim);
    if (!('reason' in considered)) return considered;
    const { reason, body } = considered;
    return { reason, bytes: body instanceof Uint8Array ? body : undefined };
  } finally {
    claim.release();
  }
}

function stripBody(call: Call, api: Api, bytes: Uint8Array) {
  const parsed = parseBody(bytes);
  if (typeof parsed === 'string') return {};
  const rules = rulesFor(call.provider, api);
  const removed: string[] = [];
  if (canonicalBody(parsed, rules, removed) !== undefined) {
    return { body: strip(parsed.value, rules).value, stripped: removed.slice(0, MAX_STRIPPED_PATHS) };
  }
  // An excluded field does part such a body from another, so it is compared whole.
  const nothing = { ...rules, names: new Set<string>(), paths: [], dropsFalseStream: false };
  return { body: strip(parsed.value, nothing).value, keyedOnBytes: true };
}
