import { expect, test } from 'vitest';
import { chat } from '../../src/apis/chat.ts';
import { generateContent } from '../../src/apis/gemini.ts';
import { messages } from '../../src/apis/messages.ts';
import { responses } from '../../src/apis/responses.ts';
import { speech } from '../../src/apis/speech.ts';
import { judge } from '../../src/apis/verdict.ts';
import { delta, STREAM_END } from '../races/upstream.ts';

const event = (data) => `data: ${JSON.stringify(data)}\n\n`;
const rules = { cachesToolCalls: true, countsHeader: () => true };
const verdictOn = (api, traits, type, text) =>
  judge({ api, traits, rules }, { status: 200, headers: new Headers({ 'content-type': type }) }, Buffer.from(text));
const ofStream = (api, text) => verdictOn(api, { stream: true }, 'text/event-stream', text);
const ofJson = (api, json, traits = {}) =>
  verdictOn(api, { stream: false, ...traits }, 'application/json', JSON.stringify(json));

const choice = (message, finish_reason) => ({ choices: [{ message, finish_reason }] });
const candidate = (finishReason, parts = [{ text: 'a' }]) => ({ candidates: [{ content: { parts }, finishReason }] });
const output = [{ type: 'message', content: [{ type: 'output_text', text: 'a' }] }];
const claude = (stop_reason) =>
  event({
    type: 'message_start',
    message: { usage: { input_tokens: 3, cache_read_input_tokens: 4, output_tokens: 1 } },
  }) +
  event({ type: 'content_block_delta', delta: { text: 'a' } }) +
  event({ type: 'message_delta', delta: { stop_reason }, usage: { output_tokens: 9 } });

test.each([
  [undefined, chat, delta('a') + STREAM_END],
  [undefined, chat, (delta('a') + STREAM_END).replaceAll('\n', '\r\n')],
  [undefined, chat, (delta('a') + STREAM_END).trimEnd()],
  [undefined, chat, `: keep-alive\n\n${delta('a')}${STREAM_END}: bye`],
  ['unfinished', chat, `${delta('a')}data: [DONE]\n\n`],
  ['unfinished', chat, `${delta('a', 'stop')}data: {"usa`],
  ['unfinished', chat, event({ choices: [{ index: 1, delta: { content: 'b' } }] }) + delta('a') + STREAM_END],
  ['no-end-marker', chat, delta('a', 'stop')],
  ['empty', chat, delta(' \n') + STREAM_END],
  ['error-body', chat, delta('a') + event({ error: { message: 'x' } }) + STREAM_END],
  ['error-body', chat, `${delta('a')}event: error\ndata: oops\n\n${STREAM_END}`],
  ['malformed', chat, `${delta('a')}data: {oops\n\n${STREAM_END}`],
  ['unknown-finish', chat, delta('a', 'constructor') + STREAM_END],
  [undefined, responses, event({ type: 'response.completed', response: { status: 'completed', output } })],
  ['unfinished', responses, event({ type: 'response.created', response: { status: 'in_progress' } })],
  [undefined, messages, claude('end_turn') + event({ type: 'message_stop' })],
  ['no-end-marker', messages, claude('end_turn')],
  ['unknown-finish', messages, claude('pause_turn') + event({ type: 'message_stop' })],
  [undefined, generateContent, event(candidate('STOP')).replaceAll('\n', '\r')],
  ['unfinished', generateContent, event(candidate())],
  ['error-body', generateContent, `${event(candidate('STOP'))}{"error":{"code":500}}\n`],
  ['unfinished', generateContent, `${event(candidate('STOP'))}{"error":{"code":500}}`],
  [undefined, speech, event({ type: 'speech.audio.delta', audio: 'AA' }) + event({ type: 'speech.audio.done' })],
  ['unfinished', speech, event({ type: 'speech.audio.delta', audio: 'AA' })],
])('a stream: %s (%#)', (reason, api, text) => {
  expect(ofStream(api, text).notStored).toBe(reason);
});

test.each([
  [undefined, chat, choice({ content: 'a' }, 'length')],
  ['cut-json', chat, choice({ content: '{' }, 'length'), { wantsJson: true }],
  ['cut-json', chat, choice({ tool_calls: [{}] }, 'length')],
  ['empty', chat, choice({ content: null, reasoning_content: 'hm' }, 'length')],
  ['refusal', chat, choice({ content: 'a', refusal: 'no' }, 'stop')],
  ['unknown-finish', chat, choice({ content: 'a' }, null)],
  ['malformed', chat, choice({ content: 'a' }, 'stop'), { stream: true }],
  ['empty', chat, { choices: 'none' }],
  ['empty', chat, null],
  ['refusal', responses, { status: 'incomplete', incomplete_details: { reason: 'content_filter' }, output }],
  ['unknown-finish', responses, { status: 'queued', output }],
  [undefined, generateContent, [candidate(), candidate('STOP')]],
  ['empty', generateContent, candidate('MAX_TOKENS', [{ text: 'hm', thought: true }])],
  ['refusal', generateContent, { promptFeedback: { blockReason: 'OTHER' } }],
  ['error-body', speech, { error: {} }],
])('a JSON reply: %s (%#)', (reason, api, json, traits) => {
  expect(ofJson(api, json, traits).notStored).toBe(reason);
});

test("Anthropic's usage joins both reports, and its input includes cached tokens", () => {
  expect(ofStream(messages, claude('end_turn')).usage).toEqual({ input: 7, output: 9, cacheRead: 4, cacheWrite: 0 });
});

test('no beginning of a stream passes for the whole', () => {
  const whole = delta('a') + STREAM_END;
  const accepted = [...whole].filter((_, length) => !ofStream(chat, whole.slice(0, length)).notStored);
  // Only the blank line after [DONE] may be missing.
  expect(accepted).toHaveLength(2);
});
