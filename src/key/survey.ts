import { MAX_JSON_NODES, MAX_NESTING } from '../limits.ts';

/** What `JSON.parse` would not tell us about a text. */
export interface Survey {
  /** Members as written. Fewer after parsing means that a name was repeated. */
  members: number;
  /** The doubles that some number in the text was rounded to. */
  rounded?: Set<number>;
}

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
/** Any decimal of up to 15 digits survives the trip through a double. */
const SAFE_DIGITS = 15;

/** Runs before parsing, so that a hostile shape is refused before it takes memory. The text may not be JSON. */
export function survey(text: string): Survey | 'too-deep' | 'too-large' {
  const found: Survey = { members: 0, rounded: undefined };
  let depth = 0;
  let containers = 0;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) {
      at = endOfString(text, at);
    } else if (code === 0x3a) {
      found.members++;
    } else if (code === 0x7b || code === 0x5b) {
      if (++depth > MAX_NESTING) return 'too-deep';
      containers++;
    } else if (code === 0x7d || code === 0x5d) {
      depth--;
    } else if (isDigit(code)) {
      at = surveyNumber(text, at, found) - 1;
    }
  }
  return containers + found.members > MAX_JSON_NODES ? 'too-large' : found;
}

const isDigit = (code: number) => code >= 0x30 && code <= 0x39;

function endOfString(text: string, start: number): number {
  for (let at = text.indexOf('"', start + 1); at >= 0; at = text.indexOf('"', at + 1)) {
    let backslashes = 0;
    while (text.charCodeAt(at - backslashes - 1) === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  return text.length;
}

/** Notes the number at `start`, without its sign, if parsing rounds it. Returns where it ends. */
function surveyNumber(text: string, start: number, found: Survey): number {
  let end = start;
  let hasExponent = false;
  for (; end < text.length; end++) {
    const code = text.charCodeAt(end);
    if (code === 0x65 || code === 0x45) hasExponent = true;
    else if (!isDigit(code) && code !== 0x2e && code !== 0x2b && code !== 0x2d) break;
  }
  if (end - start <= SAFE_DIGITS && !hasExponent) return end;

  const written = text.slice(start, end);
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

export function countMembers(value: unknown): number {
  if (typeof value !== 'object' || value === null) return 0;
  let members = 0;
  if (Array.isArray(value)) for (const item of value) members += countMembers(item);
  else for (const name in value) members += 1 + countMembers((value as Record<string, unknown>)[name]);
  return members;
}
