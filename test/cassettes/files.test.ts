import { randomBytes } from 'node:crypto';
import { cpSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseCassette } from '../../src/cassettes/parse.ts';
import { bytesOf, recordedBody } from '../../src/cassettes/response.ts';
import { syntaxErrorAt } from '../../src/cassettes/syntax-error.ts';
import { afterFirstChunk, chat, MB, said } from '../e2e/calls.ts';
import { begin } from '../support/client.ts';
import { Gate } from '../support/gate.ts';
import { ownProject, program } from './session.ts';

/** Written by the first release. Never record it again: every later release must play it. */
const FORMAT_1 = new URL('format-1.json', import.meta.url);
const TEXT = readFileSync(FORMAT_1, 'utf8');
const ITS_CALL = chat({ messages: said('Grüße'), user: 'anyone', request_id: 'any' });
const lineOf = (text, part) => text.slice(0, text.indexOf(part)).split('\n').length;

async function projectWith(files) {
  const project = await ownProject();
  mkdirSync(project.dir);
  for (const [name, text] of Object.entries(files)) writeFileSync(join(project.dir, name), text);
  return project;
}

test.each([
  ['as written', TEXT],
  ['with CRLF and a BOM', `\uFEFF${TEXT.replaceAll('\n', '\r\n')}`],
  ['on one line', JSON.stringify(JSON.parse(TEXT))],
])('a cassette of format 1 plays %s, under any name', async (_, text) => {
  const { texts, code } = await (await projectWith({ 'Renamed.JSON': text })).replay([ITS_CALL], { settings: null });
  expect(texts).toEqual(['{"id":"chatcmpl-1","choices":[{"message":{"content":"Hallo 😀"},"finish_reason":"stop"}]}']);
  expect(code).toBe(0);
});

test.each([
  ['a merge conflict', TEXT.replace('  "turn"', '<<<<<<< HEAD\n  "turn"'), 3, 'merge conflict'],
  ['a lost comma', TEXT.replace('"POST",', '"POST"'), lineOf(TEXT, '"path"'), 'not valid JSON'],
  ['its end missing', TEXT.slice(0, TEXT.indexOf('"path"')), lineOf(TEXT, '"method"'), 'cut short'],
  ['nothing in it', '', 1, 'cut short'],
  ['a wrong status', TEXT.replace('200', '"200"'), lineOf(TEXT, '"status"'), '"response.status"'],
  ['a misspelt field', TEXT.replace('"path"', '"paht"'), lineOf(TEXT, '"path"'), '"request.paht"'],
  ['a newer format', TEXT.replace('cassette": 1', 'cassette": 2'), 2, 'format 2'],
  ['Latin-1', Buffer.from(TEXT, 'latin1'), lineOf(TEXT, 'Grüße'), 'UTF-8'],
  ['UTF-16', Buffer.from(`\uFEFF${TEXT}`, 'utf16le'), 1, 'UTF-8'],
])('a cassette with %s is refused with its line', (_, text, line, problem) => {
  expect(parseCassette(Buffer.from(text), true)).toEqual({ line, problem: expect.stringContaining(problem) });
});

test.each(['record', 'replay'])('%s names a damaged cassette and does not run the command', async (mode) => {
  const project = await projectWith({ 'a.json': TEXT.replace('  "turn"', '=======\r\n  "turn"') });
  const { output, code } = await project.start(mode, ['echo', 'ran']).exited;
  expect(output).toMatch(/^reprise: cassettes\/a\.json, line 3: it has an unresolved merge conflict\.[^\n]*\n$/);
  expect(code).toBe(1);
});

test('the syntax check finds no fault in JSON, and finds a stray word where it is', async () => {
  await fc.assert(
    fc.property(fc.jsonValue(), fc.nat(), (value, place) => {
      const lines = JSON.stringify(value, null, 2).split('\n');
      expect(syntaxErrorAt(lines.join('\n'))).toBe(lines.join('\n').length);
      const damaged = lines.toSpliced(place % lines.length, 0, 'strayword').join('\n');
      expect(syntaxErrorAt(damaged)).toBe(damaged.indexOf('strayword'));
    }),
    { seed: 1 },
  );
});

test('any body comes back from its written form byte for byte', async () => {
  const json = fc.tuple(fc.jsonValue(), fc.constantFrom(0, 1, 2, 4), fc.constantFrom('', '\n', '\r\n'));
  const pieces = fc.constantFrom('\n', '\r\n', '\r', '\uFEFF', 'data: {}', '1.0', '{"a":1,"a":2}', '😀', '\0', 'null');
  const text = fc.oneof(
    json.map(([value, indent, end]) => JSON.stringify(value, null, indent) + end),
    fc.array(pieces).map((parts) => parts.join('')),
  );
  const body = fc.oneof(text, fc.uint8Array({ maxLength: 8000, size: 'max' })).map((data) => Buffer.from(data));
  await fc.assert(
    fc.property(body, (bytes) => bytes.equals(bytesOf(JSON.parse(JSON.stringify(recordedBody(bytes)))))),
    { seed: 1, numRuns: 500 },
  );
});

test('JSON is written as JSON and a stream as lines, and the same exchange always gives the same file', async () => {
  const project = await ownProject();
  const calls = () => [chat({ messages: said('a'), user: crypto.randomUUID() }), chat({ messages: [], stream: true })];
  const scripts = [{ chunks: ['{\n  "a": [\n    0.5,\n    -1\n  ]\n}\n'] }, { chunks: ['data: 1\r\n\r\n'] }];
  project.provider.next(...scripts, ...scripts);
  await project.record(calls());
  const files = project.files();
  expect(Object.values(files).join()).toContain('"a": [0.5, -1]');
  const replies = Object.values(files).map((text) => JSON.parse(text).response);
  expect(replies).toContainEqual(expect.objectContaining({ newline: '\r\n', lines: ['data: 1', '', ''] }));
  rmSync(project.dir, { recursive: true });
  await project.record(calls());
  expect(project.files()).toEqual(files);
});

test('--prune removes unused cassettes after a successful run only, and nothing else', async () => {
  const others = { 'notes.md': 'mine', 'package.json': '{}', 'tsconfig.json': '// not JSON' };
  const project = await projectWith({ ...others, 'unused.json': TEXT });
  const inner = join(project.dir, 'other-suite', 'a.json');
  cpSync(FORMAT_1, inner);
  const call = chat();
  const args = ['--prune'];
  expect((await project.record([call], { args, code: 3 })).code).toBe(3);
  expect((await project.replay([call, chat()], { args })).code).toBe(1);
  expect((await project.replay([], { args })).code).toBe(1);
  const before = project.names();
  expect(before).toContain('unused.json');

  expect((await project.replay([call], { args })).summary.pruned).toEqual(['cassettes/unused.json']);
  expect(project.names()).toEqual(before.filter((name) => name !== 'unused.json'));
  expect(readFileSync(inner, 'utf8')).toBe(TEXT);
});

test.each([
  ['SIGINT', 130],
  ['SIGTERM', 143],
  ['SIGKILL', null],
])('%s in mid-stream leaves only whole cassettes, and the next recording completes them', async (signal, code) => {
  const project = await projectWith({ 'unused.json': TEXT });
  const calls = [chat(), chat({ stream: true })];
  project.provider.next({}, afterFirstChunk(new Gate()));
  const session = await project.open('record', { args: ['--prune'] });
  await session.send(calls[0]);
  await expect.poll(begin(session.host, calls[1]).text).toContain('\n\n');
  if (signal === 'SIGKILL') session.running.kill();
  else session.running.signal(signal);
  expect((await session.ended).code).toBe(code);
  expect(project.names()).toHaveLength(2);

  const { summary, texts } = await project.record(calls);
  expect(summary).toMatchObject({ replayed: 1, recorded: 1, unused: ['cassettes/unused.json'] });
  expect(texts[1]).toContain('[DONE]');
});

test('a cassette that cannot be written fails the run', async () => {
  const project = await ownProject();
  const session = await project.open('record');
  rmSync(project.dir, { recursive: true });
  expect((await session.send(chat())).json.error.code).toBe('not_recorded');
  const { code, summary } = await session.end();
  expect([code, summary.problems]).toEqual([1, [expect.stringContaining('Cannot write cassettes/')]]);

  writeFileSync(project.dir, '');
  expect((await project.start('record', program('wait')).exited).output).toContain('Cannot write to the folder');
});

test('replies of every form replay as the provider sent them', async () => {
  const project = await ownProject();
  const file = (name, method = 'GET') => ({ method, path: `/openai/v1/files/${name}` });
  const binary = { 'content-type': 'application/octet-stream' };
  project.provider.next(
    { status: 204, chunks: [] },
    { chunks: [] },
    { status: 307, headers: { location: '/elsewhere' }, chunks: [] },
    { headers: binary, chunks: [randomBytes(9 * MB)] },
    { chunks: ['{ "a": 1.0, "b": "\\u00e9" }'] },
    { encoding: 'gzip', json: { packed: true } },
  );
  const calls = [file('a', 'DELETE'), file('a', 'HEAD'), file('b'), file('c'), file('d'), file('e')];
  const runs = [await project.record(calls), await project.replay(calls)];
  const sent = project.provider.calls.map(({ reply }) => reply).with(5, Buffer.from('{"packed":true}'));
  for (const { replies } of runs) {
    expect(replies.map(({ status }) => status)).toEqual([204, 200, 307, 200, 200, 200]);
    expect(replies.map(({ bytes }, index) => bytes.equals(sent[index]))).not.toContain(false);
    expect(replies[2].headers.location).toBe('/elsewhere');
  }
});
