import canonicalize from 'canonicalize';
import { parseJson } from '../json.ts';
import type { Rules } from './rules.ts';
import { strip } from './strip.ts';
import { survey } from './survey.ts';

export interface ParsedBody {
  value: unknown;
  rounded?: ReadonlySet<number>;
  /** A name is repeated in some object. Parsers disagree on which value wins. */
  ambiguous: boolean;
}

/** A lenient decoder would give two different Windows-1251 prompts the same text. */
const strictUtf8 = new TextDecoder('utf-8', { fatal: true, ignoreBOM: false });

export function parseBody(
  bytes: Uint8Array,
  found = survey(bytes),
): ParsedBody | 'not-json' | 'too-deep' | 'too-large' {
  if (typeof found === 'string') return found;
  let text: string;
  try {
    text = strictUtf8.decode(bytes);
  } catch {
    return 'not-json';
  }
  const value = parseJson(text);
  if (value === undefined) return 'not-json';
  return { value, rounded: found.rounded, ambiguous: countMembers(value) !== found.members };
}

function countMembers(value: unknown): number {
  if (typeof value !== 'object' || value === null) return 0;
  let members = 0;
  if (Array.isArray(value)) for (const item of value) members += countMembers(item);
  else for (const name in value) members += 1 + countMembers((value as Record<string, unknown>)[name]);
  return members;
}

/** The stripped body in RFC 8785 form. Undefined if that form could also stand for a different body. */
export function canonicalBody(body: ParsedBody, rules: Rules, removed?: string[]): string | undefined {
  if (body.ambiguous) return undefined;
  const { value, lossy } = strip(body.value, rules, body.rounded, removed);
  if (lossy) return undefined;
  try {
    return canonicalize(value);
  } catch {
    // A lone surrogate, which RFC 8785 cannot write.
    return undefined;
  }
}
