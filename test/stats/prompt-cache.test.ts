import { expect, test } from 'vitest';
import { newWorld } from './observed.ts';

const MARKER = '"cache_control":{"type":"ephemeral"},';
const long = (seed) => `${seed} `.repeat(8000 / seed.length);
const text = (words) => [{ type: 'text', text: words }];

/** A provider that bills as Anthropic does: it reads the longest prefix that was written, and writes up to each mark. */
function start() {
  const world = newWorld();
  const written = new Set();
  world.upstream.respond = (call) => {
    const { system = [], messages, cache_control } = call.json;
    let prefix = '';
    const blocks = [system, ...messages.map(({ content }) => content)].flat().map((block) => {
      prefix += block.text ?? block;
      return { prefix, isMarked: Boolean(block.cache_control) };
    });
    blocks.at(-1).isMarked ||= Boolean(cache_control);
    const covered = blocks.slice(0, blocks.findLastIndex(({ isMarked }) => isMarked) + 1);
    const tokens = (block) => Math.round((block?.prefix.length ?? 0) / 4);
    const read = tokens(covered.findLast((block) => written.has(block.prefix)));
    for (const block of covered) if (block.isMarked) written.add(block.prefix);
    const usage = {
      input_tokens: tokens(blocks.at(-1)) - tokens(covered.at(-1)),
      cache_read_input_tokens: read,
      cache_creation_input_tokens: tokens(covered.at(-1)) - read,
      output_tokens: 1,
    };
    call.reply({ type: 'message', content: text('Yes.'), stop_reason: 'end_turn', usage });
  };
  const instance = world.start({ settings: { providers: { anthropic: { 'prompt-cache': true } } } });
  const sent = [];
  async function ask(system, ...turns) {
    const messages = turns.map((content, at) => ({ role: at % 2 ? 'assistant' : 'user', content }));
    sent.push(JSON.stringify({ model: 'claude-sonnet-4-5', system, messages }, null, 1));
    return instance.send('/anthropic/v1/messages', sent.at(-1));
  }
  const received = () => world.upstream.calls.map(({ init }) => Buffer.from(init.body).toString());
  return { world, ask, sent, received, totals: async () => (await instance.stats()).totals };
}

test('a conversation saves, apart from hits, and only marks are added', async () => {
  const { ask, sent, received, totals } = start();
  for (let turns = 1; turns < 20; turns += 2) await ask(long('rules'), ...Array(turns).fill('Go on.'));
  expect(received().map((body) => body.replaceAll(MARKER, ''))).toEqual(sent);
  const { promptCache, billed, saved } = await totals();
  expect([promptCache.usd > billed.usd, saved.usd]).toEqual([true, 0]);
  expect((await ask(long('rules'), 'Go on.', 'Go on.', 'Go on.')).cache).toBe('HIT');
});

test('new questions after one long system block save', async () => {
  const { ask, totals } = start();
  for (let index = 0; index < 10; index++) await ask(text(long('rules')), `Question ${index}`);
  const { promptCache, billed } = await totals();
  expect(promptCache.usd).toBeGreaterThan(billed.usd);
});

test('one-off prompts, and those with a mark of their own, are left alone', async () => {
  const { ask, sent, received } = start();
  for (let index = 0; index < 10; index++) await ask(text(long(`rules ${index}`)), 'Question');
  const marked = [{ ...text(long('own'))[0], cache_control: { type: 'ephemeral' } }];
  for (let turns = 1; turns < 8; turns += 2) await ask(marked, ...Array(turns).fill('Go on.'));
  expect(received()).toEqual(sent);
});

test('it stops marking conversations that never go on', async () => {
  const { ask, received } = start();
  for (let index = 0; index < 30; index++) await ask(long(`rules ${index}`), 'a', 'b', 'c');
  expect(received().filter((body) => body.includes(MARKER)).length).toBeLessThan(5);
});

test.each([400, 422])(
  'a provider that refuses marks with a %i gets the request as it came, and no more',
  async (status) => {
    const { world, ask, received } = start();
    const { respond } = world.upstream;
    world.upstream.respond = (call) => (call.json.cache_control ? call.reply({ error: {} }, status) : respond(call));
    for (const last of ['c', 'd']) expect((await ask(long('rules'), 'a', 'b', last)).status).toBe(200);
    expect(received().map((body) => body.includes(MARKER))).toEqual([true, false, false]);
  },
);
