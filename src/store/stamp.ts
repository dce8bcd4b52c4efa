import { type Bytes, concat, toBytes, toText } from '../bytes.ts';
import type { Position } from './store.ts';

/**
 * Every stored value begins with one line of text, which a store reads to tell whether the value was purged:
 *
 *     reprise1 <form> <log> <generation> <target> <target> …
 *
 * The form says what follows: `b` an entry's bytes, `t` the same in base64, `l` the owner of a lease.
 */
export interface Stamp extends Position {
  targets: readonly string[];
}

export type Form = 'b' | 't' | 'l';

export const FORMAT = 1;
export const NEWLINE = 0x0a;
const FORM_AT = `reprise${FORMAT} `.length;
const LINE = new RegExp(`^reprise${FORMAT} ([btl]) (\\d+) (\\d+) (.*)$`);

export const stampLine = (form: Form, { log, generation, targets }: Stamp) =>
  `reprise${FORMAT} ${form} ${log} ${generation} ${targets.join(' ')}\n`;

export function readStamp(value: Uint8Array): { form: Form; stamp: Stamp; rest: number } | undefined {
  const end = value.indexOf(NEWLINE);
  const match = end > 0 && LINE.exec(toText(value.subarray(0, end)));
  if (!match) return undefined;
  const [, form, log, generation, targets] = match as unknown as [string, Form, string, string, string];
  return { form, stamp: { log, generation: Number(generation), targets: targets.split(' ') }, rest: end + 1 };
}

export function isNewerFormat(value: Uint8Array): boolean {
  return Number(/^reprise(\d+) /.exec(toText(value.subarray(0, 16)))?.[1]) > FORMAT;
}

/** For a request that can carry only text. */
export function toTextForm(value: Bytes): string {
  const rest = value.indexOf(NEWLINE) + 1;
  const line = toText(value.subarray(0, rest));
  return `${line.slice(0, FORM_AT)}t${line.slice(FORM_AT + 1)}${value.subarray(rest).toBase64()}`;
}

/** Undefined if the base64 is damaged. */
export function fromTextForm(value: Bytes, stamp: Stamp, rest: number): Bytes | undefined {
  try {
    return concat([toBytes(stampLine('b', stamp)), Uint8Array.fromBase64(toText(value.subarray(rest)))]);
  } catch {
    return undefined;
  }
}
