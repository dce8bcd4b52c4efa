import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { chat } from '../../src/apis/chat.ts';
import { messages } from '../../src/apis/messages.ts';
import { joinPieces } from '../../src/apis/pieces.ts';
import { responses } from '../../src/apis/responses.ts';

const data = (json) => `data: ${json}\n\n`;
const chunk = (delta, more = '') => data(`{"id":"c","choices":[{"index":0,"delta":${delta}}]${more}}`);

/** Each makes an event from the inside of a JSON string, and a number. */
const USUAL = {
  text: (piece) => chunk(`{"content":"${piece}"}`),
  padded: (piece, at) => chunk(`{"content":"${piece}"}`, `,"obfuscation":"${'x'.repeat(at % 3)}"`),
  reasoning: (piece) => chunk(`{"content":"","reasoning_content":"${piece}"}`),
  spaced: (piece) => data(`{"choices": [{"delta": {"content": "${piece}"}, "finish_reason": null}]}`),
  call: (piece) => chunk(`{"tool_calls":[{"index":0,"function":{"arguments":"${piece}"}}]}`),
  claude: (piece, at) =>
    `event: content_block_delta\n${data(`{"index":0,"delta":{"type":"text_delta","text":"${piece}"}${' '.repeat(at % 4)}}`)}`,
  numbered: (piece, at) => data(`{"type":"response.output_text.delta","sequence_number":${at},"delta":"${piece}"}`),
};
/** In each of these, something besides the piece would be lost if a repeat were dropped. */
const TRICKY = {
  twoChoices: (piece) => data(`{"choices":[{"delta":{"content":"${piece}"}},{"delta":{"content":"b"}}]}`),
  callAfter: (piece) => chunk(`{"content":"${piece}","tool_calls":[{"function":{"arguments":{"a":1}}}]}`),
  callBefore: (piece) => chunk(`{"tool_calls":[{"function":{"arguments":{"a":1}}}],"content":"${piece}"}`),
  twoPieces: (piece) => chunk(`{"reasoning":"${piece}","content":"b"}`),
  comment: (piece) => `: {"content":"${piece}"}\n${chunk('{"content":"b"}')}`,
  error: (piece) => data(`{"error":"x","content":"${piece}"}`),
  badNumber: (piece, at) => data(`{"sequence_number":${at % 2 ? '01' : '1'},"delta":"${piece}"}`),
};

const eventsIn = (text) => text.split('\n\n').length - 1;
const read = (api, text) =>
  api.read({ bytes: Buffer.from(text), mediaType: 'text/event-stream', isClosed: true }, { stream: true });

test.each(Object.entries(USUAL))('a run of %s events is read as one', (_name, event) => {
  const text = ['a', 'b\\n', '\\"', '答'].map(event).join('');
  expect(joinPieces(`${text}data: [DONE]\n\n`)).toBe(`${event('ab\\n\\"答', 0)}data: [DONE]\n\n`);
});

test('a stream reads the same with its pieces joined', async () => {
  const broken = ['\\u12', '34', '\\', '"', '\t', '\\x', '"}}],"error":{"a":[{"b":{"c":"'];
  const piece = fc.oneof(
    {
      arbitrary: fc.string({ unit: 'binary', maxLength: 3 }).map((text) => JSON.stringify(text).slice(1, -1)),
      weight: 30,
    },
    { arbitrary: fc.constantFrom('{', '}', '\\ud83d', '\\ude00', ',\\"content\\":\\"'), weight: 10 },
    { arbitrary: fc.constantFrom(...broken), weight: 1 },
  );
  const run = fc
    .tuple(fc.constantFrom(...Object.values({ ...USUAL, ...TRICKY })), fc.array(piece, { minLength: 1, maxLength: 5 }))
    .map(([event, pieces]) => pieces.map(event).join(''));
  let joined = 0;
  const holds = (runs, cut) => {
    const whole = runs.join('');
    const text = whole.slice(0, whole.length - cut);
    joined += eventsIn(text) - eventsIn(joinPieces(text));
    // Events that end in CRLF are never joined.
    for (const api of [chat, messages, responses])
      expect(read(api, text)).toEqual(read(api, text.replaceAll('\n', '\r\n')));
  };
  const cuts = fc.constantFrom(0, 0, 0, 0, 1, 9);
  await fc.assert(fc.property(fc.array(run, { minLength: 1, maxLength: 3 }), cuts, holds), { seed: 16, numRuns: 1500 });
  expect(joined).toBeGreaterThan(1000);
});
