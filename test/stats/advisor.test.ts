import { randomUUID } from 'node:crypto';
import { parse } from 'smol-toml';
import { describe, expect, test } from 'vitest';
import { MAX_SAMPLES } from '../../src/store/ledger.ts';
import { chatBody } from '../races/instance.ts';
import { CHAT, newWorld } from './observed.ts';

/** Sends the request that `vary` makes of 30 different values, and returns the advice. */
async function adviceOn(vary, options = {}) {
  const instance = newWorld().start(options);
  for (let count = 0; count < 30; count++) {
    const { path = CHAT, body, fields, headers } = vary(`v${count}`, count);
    expect((await instance.send(path, body ?? chatBody('same', fields), headers)).status).toBe(200);
  }
  return (await instance.stats()).advisor;
}

describe('it proposes', () => {
  test.each([
    ['a nested field', (v) => ({ trace: { span: v, service: 'api' } }), ['trace.span']],
    ['a top-level field', (v) => ({ sent: v }), ['sent']],
    ['a field in a list', (v) => ({ events: [{ at: v, kind: 'a' }, { at: `${v}!` }] }), ['events.*.at']],
    ['a field that is sometimes absent', (v, count) => (count % 3 ? { debug: { run: v } } : {}), ['debug.run']],
    ['two fields that change together', (v) => ({ a: v, b: { c: v } }), ['a', 'b.c']],
    ['a name full of markup', (v) => ({ '<script>"\n\\\x7f</script>': v }), ['<script>"\n\\\x7f</script>']],
  ])('%s, in lines that work when pasted', async (_name, fieldsOf, expected) => {
    const vary = (...values) => ({ fields: fieldsOf(...values) });
    const { findings } = await adviceOn(vary);
    expect(findings).toMatchObject([{ kind: 'exclude', fields: expected, headers: [] }]);
    const { table, lines } = findings[0].fix;
    const settings = parse([table, ...lines].join('\n'));
    expect(settings.providers.openai['exclude-fields']).toEqual([
      'request_id',
      'user_session_id',
      'created_at',
      ...expected,
    ]);
    expect(await adviceOn(vary, { settings })).toEqual({ sampled: 1, findings: [] });
  });

  test('a header, with the count, the saving and the table of wrangler.toml', async () => {
    const vary = (v) => ({ fields: { model: 'gpt-4o' }, headers: { 'X-Build': v } });
    const settings = { providers: { openai: { 'exclude-headers': ['x-old'] } } };
    const [finding] = (await adviceOn(vary, { configFile: 'wrangler.toml', settings })).findings;
    expect(finding).toMatchObject({
      message: '29 of the last 30 sampled misses differed from an earlier request only in the header `x-build`.',
      saving: { usd: expect.closeTo((29 * (10 * 2.5 + 5 * 10)) / 1e6, 9) },
      hitRate: { now: 0, expected: expect.closeTo(29 / 30, 9) },
      fix: { table: '[vars.REPRISE.providers.openai]', lines: ['exclude-headers = ["x-old", "x-build"]'] },
    });
  });
});

describe('it does not propose', () => {
  const field = (name) => [
    name,
    (v) => ({ fields: name.split('.').reduceRight((inner, step) => ({ [step]: inner }), v) }),
  ];
  const header = (name) => [`the header ${name}`, (v) => ({ headers: { [name]: v } })];
  test.each([
    ...['temperature', 'seed', 'max_tokens', 'model', 'stop', 'reasoning.summary', 'extra_body.top_k'].map(field),
    ...['tools.note', 'response_format.name', 'api_key', 'client.accessToken', 'user_id', 'tenantId'].map(field),
    ...['authorization', 'x-api-key', 'x-secret', 'helicone-auth', 'x-tenant-id', 'openai-project'].map(header),
    ...['anthropic-beta', 'x-cache-namespace'].map(header),
    ['the prompt', (v) => ({ body: chatBody(v) })],
    ['an id inside a message', (v) => ({ fields: { messages: [{ content: 'same', id: v }] } })],
    ['a credential under an innocent name', (v) => ({ headers: { 'x-upstream': `Bearer ${v}` } })],
    ['a choice between a few values', (_v, count) => ({ body: chatBody(`${count % 10}`, { tone: count % 3 }) })],
    ['a field that changes only with the prompt', (v) => ({ body: chatBody(v, { ticket: v }) })],
    ['a name that a setting uses too', (v) => ({ fields: { type: v, thinking: { type: 'enabled' } } })],
    ['a name that exclude-fields cannot write', (v) => ({ fields: { 'a.b': v, 'c[0]': v } })],
    ['anything when a setting changes as well', (v, count) => ({ fields: { trace: v, seed: count } })],
  ])('%s', async (_name, vary) => {
    expect(await adviceOn(vary)).toEqual({ sampled: 30, findings: [] });
  });

  test('a field that keep-fields holds on to', async () => {
    const settings = { providers: { openai: { 'keep-fields': ['metadata'] } } };
    const advice = await adviceOn((v) => ({ fields: { metadata: { run: v } } }), { settings });
    expect(advice).toEqual({ sampled: 30, findings: [] });
  });

  test('a field that Responses echoes', async () => {
    const world = newWorld();
    const output = [{ type: 'message', content: [{ type: 'output_text', text: 'x' }] }];
    world.upstream.respond = (call) => call.reply({ status: 'completed', output });
    const instance = world.start();
    for (let run = 0; run < 30; run++) await instance.send('/openai/v1/responses', { input: 'a', metadata: { run } });
    expect((await instance.stats()).advisor).toEqual({ sampled: 30, findings: [] });
  });

  test("another service's fields, unless they are plainly noise", async () => {
    const settings = { providers: { geo: { routes: [{ methods: ['POST'], path: '/find' }] } } };
    const advice = (name) => adviceOn((v) => ({ path: '/geo/find', body: { [name]: v } }), { settings });
    expect(await advice('address')).toEqual({ sampled: 30, findings: [] });
    expect((await advice('traceId')).findings).toMatchObject([{ provider: 'geo', fields: ['traceId'] }]);
  });

  test('a field whose twins would have expired', async () => {
    const world = newWorld();
    const instance = world.start();
    for (let run = 0; run < 30; run++) {
      await instance.chat('same', { run });
      world.clock.jump(121 * 60_000);
    }
    expect((await instance.stats()).advisor).toEqual({ sampled: 30, findings: [] });
  });
});

test.each([
  ['a timestamp', (count) => new Date(count * 1001).toISOString()],
  ['a date in words', (count) => `March ${count + 1}, 2027`],
  ['a UUID', () => randomUUID()],
])('it says when prompts differ only by %s, and offers a line for that', async (_name, textOf) => {
  const { findings } = await adviceOn((_v, count) => ({ body: chatBody(`Given ${textOf(count)}, sum up.`) }));
  expect(findings).toMatchObject([
    { kind: 'prompt', misses: 29, message: expect.stringContaining('date, time or id') },
  ]);
  expect(findings[0].fix.lines).toEqual([expect.stringMatching(/^ignore-text = \["(dates|times|uuids)"\]$/)]);
});

describe('samples', () => {
  test('hold no value, and hashes that depend on the admin token', async () => {
    const world = newWorld();
    for (const ADMIN_TOKEN of ['first-admin', 'second-admin']) {
      const instance = world.start({ env: { ADMIN_TOKEN } });
      const fields = { trace: { span: 'private-span' }, by: { 'private@example.com': 1 } };
      const headers = { authorization: 'Bearer private-key', 'x-build': 'private-build' };
      await instance.admin('/_admin/purge', { all: true });
      await instance.chat('private prompt', fields, headers);
      await instance.stats();
    }
    const lines = await world.ledger.samples();
    expect(lines.join()).not.toMatch(/private|admin/);
    const [first, second] = lines.map((line) => JSON.parse(line));
    expect(Object.keys(first.candidates)).toEqual(['header:x-build', 'field:trace.span']);
    expect(first.prompt).not.toBe(second.prompt);
    expect(first.candidates['field:trace.span']).not.toBe(second.candidates['field:trace.span']);
  });

  test('are compared across instances, until the configuration changes', async () => {
    const world = newWorld();
    for (let run = 0; run < 4; run++) {
      const instance = world.start();
      await instance.chat('same', { run });
      await instance.stats();
    }
    expect((await world.start().stats()).advisor.findings).toMatchObject([{ fields: ['run'], misses: 3 }]);
    const settings = { providers: { openai: { 'exclude-fields': ['run'] } } };
    expect((await world.start({ settings }).stats()).advisor).toEqual({ sampled: 0, findings: [] });
  });

  test('are a burst and then a few a second', async () => {
    const world = newWorld();
    const instance = world.start();
    const startedAt = world.clock.now();
    for (let count = 0; count < MAX_SAMPLES + 50; count++) await instance.chat(`${count}`);
    expect((await instance.stats()).advisor.sampled).toBe(MAX_SAMPLES);
    world.clock.jump(2000);
    for (let count = 0; count < 50; count++) await instance.chat(`later ${count}`);
    await instance.stats();
    expect((await world.ledger.samples()).filter((line) => JSON.parse(line).at > startedAt)).toHaveLength(8);
  });

  test('stay small, however many or long the names are', async () => {
    const world = newWorld();
    const instance = world.start();
    const named = (count, nameOf) => Object.fromEntries(Array.from({ length: count }, (_, at) => [nameOf(at), 1]));
    await instance.chat(
      'many',
      named(9000, (at) => `f${at}`),
    );
    await instance.chat('long', { ['\u0001'.repeat(60)]: named(24, (at) => `f${at}`) });
    await instance.stats();
    const lines = await world.ledger.samples();
    expect(lines.map((line) => Object.keys(JSON.parse(line).candidates).length)).toEqual([24]);
  });

  test('are bounded in bytes too', async () => {
    const instance = newWorld().start();
    for (let count = 0; count < 12; count++) await instance.chat(`${count} ${'x'.repeat(500_000)}`);
    expect((await instance.stats()).advisor.sampled).toBe(8);
  });
});
