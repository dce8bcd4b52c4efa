import { toBytes } from '../bytes.ts';
import type { Rules } from './rules.ts';
import { strip } from './strip.ts';
import type { Survey } from './survey.ts';

const encoder = new TextEncoder();
const ONE = 0x31;
/** Holds the usual request, so that it needs no allocation. */
const scratch = new Uint8Array(256 * 1024);

const exclusions = new WeakMap<Rules, Uint8Array[]>();

/** The names, in UTF-8, that `strip` removes from the top of a body whatever their value. */
export function topLevelExclusions(rules: Rules): Uint8Array[] {
  let names = exclusions.get(rules);
  if (!names) {
    const candidates = [...rules.names, ...rules.paths.flatMap(([first]) => first ?? [])];
    const removed: string[] = [];
    strip(Object.fromEntries(candidates.map((name) => [name, 1])), rules, undefined, removed);
    // Written with a backslash or a quote, the same bytes would be another name.
    names = removed.filter((name) => !/["\\]/.test(name)).map(toBytes);
    exclusions.set(rules, names);
  }
  return names;
}

/**
 * A request as it was written, less the values of its excluded top-level fields: the scope, a line break, then the body
 * with `1` for each span. Two requests that agree in this have the same key, and an SDK's repeats do agree in it.
 * The result is valid only until the next call.
 */
export function asWritten(scope: string, bytes: Uint8Array, spans: Survey['spans']): Uint8Array {
  const room = 3 * scope.length + 1 + bytes.length;
  const buffer = room <= scratch.length ? scratch : new Uint8Array(room);
  const body = encoder.encodeInto(scope, buffer).written + 1;
  buffer[body - 1] = 0x0a;
  buffer.set(bytes, body);
  let size = body + (spans[0] ?? bytes.length);
  for (let span = 1; span < spans.length; span += 2) {
    const from = body + (spans[span] as number);
    const to = body + (spans[span + 1] ?? bytes.length);
    buffer[size++] = ONE;
    buffer.copyWithin(size, from, to);
    size += to - from;
  }
  return buffer.subarray(0, size);
}
