import { mediaType, roleOf } from '../headers.ts';
import type { NotStoredReason } from '../reasons.ts';
import type { Api, Choice, Reading, Traits, Usage } from './api.ts';
import { hasText } from './reading.ts';

/** What a request expects, which is all that its reply is judged by. */
export interface Expectation {
  api: Api;
  traits: Traits;
  rules: { cachesToolCalls: boolean; countsHeader(name: string): boolean };
}

export interface ReplyHead {
  status: number;
  headers: Headers;
}

export interface Verdict {
  /** Absent if the answer is complete and useful. */
  notStored?: NotStoredReason;
  usage?: Usage;
}

/** Why a reply will not be stored, as far as its status and headers tell. */
export function headObjection(expected: Expectation, { status, headers }: ReplyHead): NotStoredReason | undefined {
  if (status !== 200 && status !== 404) return 'error-status';
  // The runtime has not undone this coding, and the next caller may not know it.
  if (headers.has('content-encoding')) return 'malformed';
  return isPrivate(expected, headers) ? 'private' : undefined;
}

export function isPrivate({ api, rules }: Expectation, headers: Headers): boolean {
  if (!api.marksPrivateReplies) return false;
  if (headers.has('set-cookie') || /\b(private|no-store)\b/i.test(headers.get('cache-control') ?? '')) return true;
  const varies =
    headers
      .get('vary')
      ?.toLowerCase()
      .match(/[^\s,]+/g) ?? [];
  return varies.some((name) => name === '*' || (roleOf(name) !== 'dropped' && !rules.countsHeader(name)));
}

export function judge(expected: Expectation, head: ReplyHead, bytes: Uint8Array): Verdict {
  const objection = headObjection(expected, head);
  if (objection || head.status === 404) return { notStored: objection };
  const body = { bytes, mediaType: mediaType(head.headers.get('content-type')) };
  const reading = expected.api.read(body, expected.traits);
  return { notStored: reading.flaw ?? faultOf(reading, expected), usage: reading.usage };
}

function faultOf({ choices, ended }: Reading, { traits, rules }: Expectation): NotStoredReason | undefined {
  if (choices.length === 0) return traits.stream ? 'unfinished' : 'empty';
  if (choices.some((choice) => !choice.finish)) return traits.stream ? 'unfinished' : 'unknown-finish';
  if (!rules.cachesToolCalls && choices.some(({ toolCalls }) => toolCalls.length > 0)) return 'tool-calls';
  for (const choice of choices) {
    const fault = faultOfChoice(choice, traits);
    if (fault) return fault;
  }
  return traits.stream && ended === false ? 'no-end-marker' : undefined;
}

function faultOfChoice({ finish, text, toolCalls, hasData }: Choice, traits: Traits): NotStoredReason | undefined {
  if (finish === 'refused') return 'refusal';
  if (finish === 'unknown') return 'unknown-finish';
  if (!hasText(text) && !hasData && toolCalls.length === 0) return 'empty';
  // A tool call's arguments are JSON too.
  return finish === 'limit' && (traits.wantsJson || toolCalls.length > 0) ? 'cut-json' : undefined;
}
