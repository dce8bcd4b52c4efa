import type { Reading } from '../apis/api.ts';
import { toText } from '../bytes.ts';
import { parseJson, string } from '../json.ts';
import { DATE, MONTH } from '../text-patterns.ts';
import type { Masked } from './mask.ts';

/** A masked value that an answer holds, with its place among its request's masked values. */
export type Quote = [place: number, value: string];

/** Where the APIs keep reasoning, which a reading leaves out and a caller still gets. */
const REASONING = /"(?:thinking|reasoning(?:_content)?|text|delta|tool_plan)":\s*("(?:[^"\\]|\\.)*")/g;

const COMMON_FOLDER = /^(home|users|root|tmp|private|var|srv|mnt|opt|usr|src)$/;
const NEAR = 16;

/** An answer may write a date in any form or language: its year beside its day or month, or the month's name beside its day. */
function hasDate(text: string, date: string): boolean {
  const [years, rest] = [date.match(/\d{4}/g) ?? [], date.match(/(?<!\d)\d\d?(?!\d)/g) ?? []];
  const part = `(?<!\\d)0?(?:${rest.map(Number).join('|')})(?!\\d)`;
  const [year, month] = [`(?<!\\d)${years[0]}(?!\\d)`, `\\b${MONTH}(?![a-z])`];
  const forms = [
    `${year}\\D{1,${NEAR}}${part}`,
    `${part}\\D{1,${NEAR}}${year}`,
    `${month}\\W{1,4}${part}`,
    `${part}\\D{1,6}${month}`,
    `${years[0]}\\d{4}`,
  ];
  return new RegExp(forms.join('|')).test(text);
}

/** On either clock, with or without its seconds. */
function hasTime(text: string, [, hour = '', minute]: string[]): boolean {
  const hours = [Number(hour), Number(hour) % 12 || 12, (Number(hour) % 12) + 12];
  return new RegExp(`(?<!\\d)0?(?:${hours.join('|')})[:.h]${minute}(?!\\d)`).test(text);
}

/** The parts of a value that would tell on it by themselves: a folder's names, or an id's runs with digits. */
function tellingParts(value: string): string[] {
  if (/^([/-]|[a-z]:\\)/.test(value))
    return value.split(/[^\p{L}\d]+/u).filter((name) => name.length > 2 && !COMMON_FOLDER.test(name));
  return value.split(/[^a-z\d]+/).filter((part) => part.length > 2 && /\d/.test(part));
}

export function quotesIn(reply: Uint8Array, reading: Reading | undefined, masked: readonly Masked[]): Quote[] {
  const raw = toText(reply);
  const said = reading?.choices.flatMap(({ text, toolCalls }) => [text, ...toolCalls.map(({ input }) => input)]) ?? [
    raw,
  ];
  const thought = Array.from(raw.matchAll(REASONING), ([, json]) => string(parseJson(json as string))).join('');
  const text = [...said, thought].join('\n').toLowerCase();
  const words = new Set(text.split(/\\[nt]|[^\p{L}\d]+/u));
  function isQuoted(value: string): boolean {
    // A tool's input has its strings escaped.
    if (text.includes(value) || text.includes(JSON.stringify(value).slice(1, -1))) return true;
    if (value.search(DATE) === 0) return hasDate(text, value);
    const time = /^(\d\d?):(\d\d)/.exec(value);
    return time ? hasTime(text, time) : tellingParts(value).some((part) => words.has(part));
  }
  const verdicts = new Map<string, boolean>();
  return masked.flatMap(({ value }, place): Quote[] => {
    if (!verdicts.has(value)) verdicts.set(value, isQuoted(value.toLowerCase()));
    return verdicts.get(value) ? [[place, value]] : [];
  });
}
