import { reportsSuccess, service } from '../apis/service.ts';
import { judge, type Verdict } from '../apis/verdict.ts';
import { countsInKey } from '../key/scope.ts';
import type { NotStoredReason } from '../reasons.ts';
import { roleOf } from '../upstream/header-rules.ts';
import type { Ask } from './ask.ts';

export interface Head {
  status: number;
  headers: Headers;
}

/** Why a reply will not be stored, as far as its status and headers tell. */
export function headObjection(ask: Ask, { status, headers }: Head): NotStoredReason | undefined {
  if (status !== 200 && status !== 404) return 'error-status';
  // The runtime has not undone this coding, and the next caller may not know it.
  if (headers.has('content-encoding')) return 'malformed';
  // LLM providers mark every reply as uncacheable and set cookies on it, so only other services are taken at their word.
  return ask.api === service && isPrivate(ask, headers) ? 'private' : undefined;
}

function isPrivate({ call }: Ask, headers: Headers): boolean {
  if (headers.has('set-cookie') || /\b(private|no-store)\b/i.test(headers.get('cache-control') ?? '')) return true;
  const varies =
    headers
      .get('vary')
      ?.toLowerCase()
      .split(/\s*,\s*/) ?? [];
  return varies.some((name) => name === '*' || (roleOf(name) !== 'dropped' && !countsInKey(call, name)));
}

/** Decides on a whole reply. */
export function verdictOn(ask: Ask, head: Head, body: Uint8Array): Verdict {
  const objection = headObjection(ask, head);
  if (objection || head.status === 404) return { notStored: objection };
  const contentType = head.headers.get('content-type');
  if (ask.api === service) return { notStored: serviceObjection(ask, contentType, body) };
  const verdict = judge(ask.api, ask.traits, contentType, body);
  if (verdict.toolCall && !ask.call.provider.cacheToolCalls) verdict.notStored ??= 'tool-calls';
  return verdict;
}

function serviceObjection({ call }: Ask, contentType: string | null, body: Uint8Array): NotStoredReason | undefined {
  const success = call.route?.success;
  if (success) return reportsSuccess(success, body) ? undefined : 'error-body';
  return judge(service, { model: '', stream: false }, contentType, body).notStored;
}
