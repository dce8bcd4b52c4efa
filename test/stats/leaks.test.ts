// What belongs to one caller, or to the team, reaches no other.
import { expect, test } from 'vitest';
import { chatBody } from '../races/instance.ts';
import { completion, delta, STREAM_END } from '../races/upstream.ts';
import { CHAT, newWorld } from './observed.ts';

const TOKEN = 'token-of-the-app-0123456789';
const TEAM_KEY = 'Ab3dEf6hIj9lMn2p+Qr5tUv8xYz1bCd4f/g=';

function team(openai) {
  const world = newWorld();
  const instance = world.start({
    env: { PROXY_TOKENS: `app:${TOKEN}`, TEAM_KEY },
    settings: { providers: { openai } },
  });
  return { upstream: world.upstream, instance };
}

test("the team's key is struck out however its signs are escaped", async () => {
  const { upstream, instance } = team({ 'api-key-env': 'TEAM_KEY' });
  upstream.respond = (call) => call.reply(`{"error":"${TEAM_KEY.replace('+', '\\u002B')}"}`, 401);
  const { text } = await instance.chat('q', {}, { authorization: `Bearer ${TOKEN}` });
  expect(JSON.parse(text).error).toMatch(/^\*+\+\*+\/g=$/);
});

test("a reply that could hide the team's key is not passed on, and a stream that spells it is not stored", async () => {
  const { upstream, instance } = team({ 'api-key-env': 'TEAM_KEY' });
  const ask = (stream) => instance.chat('q', { stream }, { authorization: `Bearer ${TOKEN}` });
  upstream.respond = (call) => call.reply('packed', 401, { 'content-encoding': 'gzip, gzip' });
  expect((await ask(false)).status).toBe(502);
  const events = [...TEAM_KEY].map((letter) => delta(letter)).join('') + STREAM_END;
  upstream.respond = (call) => call.reply(events, 200, { 'content-type': 'text/event-stream' });
  expect([(await ask(true)).cache, (await ask(true)).cache]).toEqual(['MISS', 'MISS']);
});

test('a URL with a proxy token goes upstream in no header', async () => {
  const { upstream, instance } = team({});
  const path = `/_t/${TOKEN}${CHAT}`;
  await instance.send(path, chatBody('q'), { referer: `https://proxy.test${path}`, 'x-original-uri': path });
  expect(upstream.calls[0].init.headers.join()).not.toContain(TOKEN);
});

test.each([
  ['plain text', 'HIT', {}],
  ['a link', 'MISS', { messages: [{ role: 'user', content: [{ image_url: { url: 'gs://own/a.png' } }] }] }],
  ["an uploaded file's name", 'MISS', { messages: [{ role: 'system', content: 'fileid://file-1' }] }],
  ['a saved prompt', 'MISS', { prompt_id: 'p1' }],
  ['encrypted reasoning', 'MISS', {}, { reasoning_details: [{ type: 'reasoning.encrypted' }] }],
])("in a team, %s is a %s for another's key", async (_name, expected, fields, more) => {
  const { upstream, instance } = team({ share: 'team', 'cache-live-requests': true });
  upstream.respond = (call) => call.reply({ ...completion('a'), ...more });
  const ask = (key) => instance.chat('q', fields, { authorization: `Bearer ${key}`, 'x-proxy-token': TOKEN });
  await ask('one');
  expect([(await ask('one')).cache, (await ask('two')).cache]).toEqual(['HIT', expected]);
});
