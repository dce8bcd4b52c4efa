import type { Reading } from '../apis/api.ts';
import { toText } from '../bytes.ts';
import { parseJson, string } from '../json.ts';
import { DATE } from '../text-patterns.ts';
import type { Masked } from './mask.ts';

/** A masked value that an answer holds, with its place among its request's masked values. */
export type Quote = [place: number, value: string];

/** Where the APIs keep reasoning, which a reading leaves out and a caller still gets. */
const REASONING = /"(?:thinking|reasoning(?:_content)?|text|delta|tool_plan)":\s*("(?:[^"\\]|\\.)*")/g;

const numbersIn = (date: string) => (date.match(/\d+/g) ?? []).map(Number);

/** "2 January 2027" quotes 2027-01-02. */
function isSameDay(a: number[], b: number[]): boolean {
  const [fewer, more] = a.length < b.length ? [a, b] : [b, a];
  return fewer.length > 1 && fewer.every((number) => more.includes(number));
}

export function quotesIn(reply: Uint8Array, reading: Reading | undefined, masked: readonly Masked[]): Quote[] {
  const raw = toText(reply);
  const said = reading?.choices.flatMap(({ text, toolCalls }) => [text, ...toolCalls.map(({ input }) => input)]) ?? [
    raw,
  ];
  const thought = Array.from(raw.matchAll(REASONING), ([, json]) => string(parseJson(json as string))).join('');
  const text = [...said, thought].join('\n').toLowerCase();
  const days = Array.from(text.matchAll(DATE), ([date]) => numbersIn(date));
  const verdicts = new Map<string, boolean>();
  function isQuoted(value: string): boolean {
    // A time is often repeated without its seconds, and a tool's input has its strings escaped.
    const forms = [value, JSON.stringify(value).slice(1, -1), /^0?(\d\d?:\d\d)/.exec(value)?.[1] ?? value];
    if (forms.some((form) => text.includes(form.toLowerCase()))) return true;
    return value.search(DATE) === 0 && days.some((day) => isSameDay(day, numbersIn(value)));
  }
  return masked.flatMap(({ value }, place): Quote[] => {
    if (!verdicts.has(value)) verdicts.set(value, isQuoted(value));
    return verdicts.get(value) ? [[place, value]] : [];
  });
}
