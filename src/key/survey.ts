import { toText } from '../bytes.ts';
import { MAX_JSON_NODES, MAX_NESTING } from '../limits.ts';

/** What `JSON.parse` would not tell us about a body. */
export interface Survey {
  /** Members as written. Fewer after parsing means that a name was repeated. */
  members: number;
  /** The doubles that some number in the text was rounded to. */
  rounded?: Set<number>;
  /** Start and end, in turn, of each plain value that a sought top-level member has. */
  spans: number[];
}

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
/** Any decimal of up to 15 digits survives the trip through a double. */
const SAFE_DIGITS = 15;
/** Most strings are short, and for those a loop is quicker than a call of `indexOf`. */
const SHORT_STRING = 24;

/**
 * Runs before parsing, so that a hostile shape is refused before it takes memory. The bytes may not be JSON.
 * @param sought names of top-level members, in UTF-8.
 */
export function survey(bytes: Uint8Array, sought: readonly Uint8Array[] = []): Survey | 'too-deep' | 'too-large' {
  const found: Survey = { members: 0, rounded: undefined, spans: [] };
  let depth = 0;
  let containers = 0;
  let stringStart = 0;
  let stringEnd = 0;
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at] as number;
    if (byte === QUOTE) {
      stringStart = at + 1;
      at = stringEnd = endOfString(bytes, stringStart);
    } else if (byte === 0x3a) {
      found.members++;
      if (depth === 1 && isAmong(sought, bytes, stringStart, stringEnd)) notePlainValue(bytes, at + 1, found.spans);
    } else if (byte === 0x7b || byte === 0x5b) {
      if (++depth > MAX_NESTING) return 'too-deep';
      containers++;
    } else if (byte === 0x7d || byte === 0x5d) {
      depth--;
    } else if (isDigit(byte)) {
      at = surveyNumber(bytes, at, found) - 1;
    }
  }
  return containers + found.members > MAX_JSON_NODES ? 'too-large' : found;
}

const isDigit = (byte = 0) => byte >= 0x30 && byte <= 0x39;
const isSpace = (byte = 0) => byte === 0x20 || byte === 0x0a || byte === 0x0d || byte === 0x09;
const isPlain = (byte = 0) => byte >= 0x20 && byte < 0x7f && byte !== QUOTE && byte !== BACKSLASH;

function endOfString(bytes: Uint8Array, start: number): number {
  let at = start;
  for (const limit = Math.min(start + SHORT_STRING, bytes.length); at < limit; at++) {
    if (bytes[at] === QUOTE) return at;
    if (bytes[at] === BACKSLASH) at++;
  }
  for (at = bytes.indexOf(QUOTE, at); at >= 0; at = bytes.indexOf(QUOTE, at + 1)) {
    let backslashes = 0;
    while (bytes[at - backslashes - 1] === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  return bytes.length;
}

function isAmong(names: readonly Uint8Array[], bytes: Uint8Array, start: number, end: number): boolean {
  for (const name of names) {
    if (name.length !== end - start) continue;
    let same = 0;
    while (same < name.length && name[same] === bytes[start + same]) same++;
    if (same === name.length) return true;
  }
  return false;
}

/**
 * A plain value is an ASCII string with no escapes, or a positive decimal. One may replace another without making
 * the body invalid, or changing whether the member is set: none is empty or zero.
 */
function notePlainValue(bytes: Uint8Array, afterColon: number, spans: number[]): void {
  let start = afterColon;
  while (isSpace(bytes[start])) start++;
  let end = start + 1;
  if (bytes[start] === QUOTE) {
    while (isPlain(bytes[end])) end++;
    if (bytes[end++] !== QUOTE || end === start + 2) return;
  } else {
    if (!isDigit(bytes[start]) || bytes[start] === 0x30) return;
    while (isDigit(bytes[end])) end++;
    if (bytes[end] === 0x2e && isDigit(bytes[end + 1])) for (end++; isDigit(bytes[end]); ) end++;
  }
  if (bytes[end] === 0x2c || bytes[end] === 0x7d || isSpace(bytes[end])) spans.push(start, end);
}

/** Notes the number at `start`, without its sign, if parsing rounds it. Returns where it ends. */
function surveyNumber(bytes: Uint8Array, start: number, found: Survey): number {
  let end = start;
  let hasExponent = false;
  for (; end < bytes.length; end++) {
    const byte = bytes[end];
    if (byte === 0x65 || byte === 0x45) hasExponent = true;
    else if (!isDigit(byte) && byte !== 0x2e && byte !== 0x2b && byte !== 0x2d) break;
  }
  if (end - start <= SAFE_DIGITS && !hasExponent) return end;

  const written = toText(bytes.subarray(start, end));
  const value = Number(written);
  if (significantDigits(written) !== significantDigits(String(value))) {
    found.rounded ??= new Set();
    found.rounded.add(value);
  }
  return end;
}

function significantDigits(decimal: string): string {
  const digits = decimal.replace(/[eE].*|\./g, '');
  let end = digits.length;
  while (digits[end - 1] === '0') end--;
  return digits.slice(0, end).replace(/^0+/, '');
}
