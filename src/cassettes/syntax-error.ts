import { parseJson } from '../json.ts';

const TOKEN = /"[^"\\\n]*(?:\\.[^"\\\n]*)*"|[\w.+-]+|[^ \t\r\n]/g;

/** The offset of the first token that JSON does not allow, or the text's length. Bun's parser does not tell. */
export function syntaxErrorAt(text: string): number {
  const closers: string[] = [];
  let expected: 'value' | 'name' | ':' | ',' = 'value';
  let mayClose = false;
  for (const { 0: token, index } of text.matchAll(TOKEN)) {
    if (mayClose && token === closers.at(-1)) {
      closers.pop();
      expected = ',';
      continue;
    }
    const opens: boolean = expected === 'value' && (token === '{' || token === '[');
    if (opens) closers.push(token === '{' ? '}' : ']');
    if (opens || (expected === ',' && token === ',' && closers.length > 0)) {
      expected = closers.at(-1) === '}' ? 'name' : 'value';
    } else if (expected === 'name' && typeof parseJson(token) === 'string') expected = ':';
    else if (expected === ':' && token === ':') expected = 'value';
    else if (expected === 'value' && parseJson(token) !== undefined) expected = ',';
    else return index;
    mayClose = opens || expected === ',';
  }
  return text.length;
}
