import { expect, test } from 'vitest';
import { chat, chatAnswer, gemini, messages, said, withFields, withHeaders, withText } from '../e2e/calls.ts';
import { ownProject, statuses } from './session.ts';

const openai = (table) => ({ settings: { providers: { openai: table } } });
const schema = (...names) => ({
  response_format: { type: 'json_schema', schema: { properties: Object.fromEntries(names.map((name) => [name, {}])) } },
});

test('a miss is a 404 that names the nearest cassette and the fields that differ, and fails the run', async () => {
  const project = await ownProject();
  const asked = (text, fields) => chat({ messages: said(text), ...schema('why', 'answer'), ...fields });
  await project.record(['Name a fish', 'Today is Monday. Plan my week', 'Name a bird'].map((text) => asked(text)));
  const [nearest] = Object.entries(project.files()).find(([, text]) => text.includes('Monday'));
  project.provider.reset();

  const same = asked('Today is Monday. Plan my week');
  const { replies, summary, code } = await project.replay([
    asked('Today is Friday. Plan my week', { temperature: 0 }),
    withFields(same, schema('answer', 'why')),
    withHeaders(same, { 'x-cache-sample': '1', 'x-tenant': 'b' }),
    messages(),
  ]);
  expect(replies[0]).toMatchObject({ status: 404, cache: 'MISS', json: { error: { code: 'cache_miss' } } });
  expect(replies[0].json.error.message).toContain(`${nearest}, which differs in: messages.0.content, temperature.`);
  expect(summary.misses[1].differences).toEqual(['response_format.schema.properties']);
  expect(summary.misses[2].differences).toEqual(['headers.x-tenant', 'X-Cache-Sample']);
  expect(replies[3].json.type).toBe('error');
  expect([code, summary.commandExitCode, summary.missed]).toEqual([1, 0, 4]);
  expect(project.provider.calls).toHaveLength(0);
});

test('what parsing would lose still tells requests apart', async () => {
  const project = await ownProject();
  const base = chat();
  const members = [
    '"seed":9007199254740992',
    '"seed":9007199254740993',
    '"__proto__":1',
    '"__proto__":2',
    '"a":"\\ud800"',
  ];
  const calls = members.map((text) => withText(base, text));
  const recorded = await project.record(calls);
  expect(project.provider.calls.map(({ bytes }) => `${bytes}`)).toEqual(calls.map(({ body }) => body));
  expect((await project.replay(calls.toReversed())).texts).toEqual(recorded.texts.toReversed());
});

test('exclusions made before or after recording both apply, and keep-fields makes a field count again', async () => {
  const project = await ownProject();
  const base = chat();
  const call = (run, build) => withHeaders(withFields(base, { run, build }), { 'x-job': run });
  await project.record([call('first-run', 1)], openai({ 'exclude-fields': ['run'], 'exclude-headers': ['x-job'] }));
  expect(JSON.stringify(project.files())).not.toContain('first-run');
  expect(statuses(await project.replay([call('b', 1), call('b', 2)], { settings: null }))).toEqual([200, 404]);
  expect(statuses(await project.replay([call('b', 2)], openai({ 'exclude-fields': ['build'] })))).toEqual([200]);
  expect(statuses(await project.replay([call('b', 1)], openai({ 'keep-fields': ['run'] })))).toEqual([404]);
});

test('a custom provider, and a base-url that ends in /v1, replay with no configuration', async () => {
  const project = await ownProject();
  const catalog = { routes: [{ methods: ['GET'], path: '/products*' }] };
  const providers = { catalog, openai: { 'base-url': `${project.provider.url}/api/v1` } };
  const calls = [chat(), { path: '/catalog/products?b=2&a=1' }, { path: '/catalog/products?a=1&b=2' }];
  const recorded = await project.record(calls, { settings: { providers } });
  expect(project.provider.calls[0].path).toBe('/api/v1/chat/completions');
  const replayed = await project.replay(calls, { settings: null });
  expect([replayed.texts, replayed.code]).toEqual([recorded.texts, 0]);
  expect((await project.replay([{ path: '/nobody/products' }])).code).toBe(1);
});

test('uploads match by their parts, whatever the boundary', async () => {
  const project = await ownProject();
  async function upload(...bytes) {
    const form = new FormData();
    form.set('file', new File([new Uint8Array(bytes)], 'speech.wav'));
    const encoded = new Response(form);
    const headers = { 'content-type': encoded.headers.get('content-type') };
    return { path: '/openai/v1/audio/transcriptions', headers, body: await encoded.bytes() };
  }
  const { texts } = await project.record([await upload(0, 255, 1), await upload(0, 255, 2)]);
  const replayed = await project.replay([await upload(0, 255, 2), await upload(0, 255, 1), await upload(0, 255, 3)]);
  expect(replayed.texts.slice(0, 2)).toEqual(texts.toReversed());
  expect(replayed.summary.misses[0].differences).toEqual(['form.0.digest']);
});

test('no credential reaches a file, and any other replays', async () => {
  const project = await ownProject();
  const real = {
    bearer: 'made-up-bearer',
    query: 'made/up+query',
    named: 'made-up-named',
    shaped: 'sk-made-up-shaped',
    random: '4f9a0c77e1b24d6a8c3e5b7d9f1a2c4e',
    variable: 'made-up-variable',
    organization: 'org-MadeUp1',
    cookie: 'MadeUpCookie1',
    field: 'made-up-field',
  };
  const [toChat, toGemini] = [chat({ messages: said('A test') }), gemini()];
  const callsWith = (key) => [
    withHeaders(withFields(toChat, { tools: [{ type: 'mcp', authorization: key.field }] }), {
      authorization: `Bearer ${key.bearer}`,
      'helicone-auth': key.named,
      'x-one': key.shaped,
      'x-two': key.random,
      'x-three': key.variable,
      'x-four': 'gives-nothing-away',
      'openai-organization': key.organization,
      cookie: `sid=${key.cookie}`,
    }),
    { ...toGemini, path: `${toGemini.path}?key=${encodeURIComponent(key.query)}&odd=${key.shaped}` },
    { path: '/openai/token' },
  ];
  const echo = `${Object.values(real)}`;
  project.provider.next(
    { json: { echo: echo.replace(real.query, '') }, headers: { 'set-cookie': 'made-up-set=1' } },
    ({ path }) => ({ status: 401, json: { error: { message: `${path} ${echo} made-u****arer` } } }),
    { json: { access_token: 'made-up-issued' } },
  );
  const recorded = await project.record(callsWith(real), { env: { ACME_TOKEN: real.variable } });
  expect(project.provider.calls[0].headers['x-two']).toBe(real.random);
  expect(project.names()).toHaveLength(3);
  expect(JSON.stringify(project.files())).not.toMatch(/made.{0,3}u|4f9a0c77|gives-nothing/i);

  const dummies = Object.fromEntries(Object.keys(real).map((name) => [name, 'test']));
  expect((await project.replay(callsWith(dummies), { settings: null })).texts).toEqual(recorded.texts);
});

test('a key in a prompt is struck out, and a dummy key that is a word of a prompt is not', async () => {
  const project = await ownProject();
  const withKey = (key, text) => withHeaders(chat({ messages: said(text) }), { authorization: `Bearer ${key}` });
  const calls = (key) => [withKey(key, `Is ${key} safe?`), withKey(key, 'What is a marmalade?')];
  const recorded = await project.record(calls('made-up-secret'));
  expect(JSON.stringify(project.files())).not.toContain('made-up-secret');
  expect((await project.replay(calls('marmalade'))).texts).toEqual(recorded.texts);
});

test('what only sounds like a credential still counts, and stays in the answer', async () => {
  const project = await ownProject();
  const list = (order, headers = {}) => ({ path: `/openai/v1/files?q=basic+arithmetic&sortKey=${order}`, headers });
  const json = { text: 'anything on arithmetic, by created_at' };
  project.provider.next({ json });
  await project.record([list('created_at', { authorization: 'Bearer anything' })]);
  const { replies } = await project.replay([list('filename'), list('created_at')]);
  expect([replies[0].status, replies[1].json]).toEqual([404, json]);
});

test('a key that names a file or a prompt tells calls apart', async () => {
  const project = await ownProject();
  const env = { A_KEY: 'reports/annual.pdf', B_KEY: 'invoices/march.pdf' };
  const post = (text, headers = {}) => ({ path: '/openai/v1/moderations', body: { input: text }, headers });
  const calls = [
    post(env.A_KEY),
    post(env.B_KEY),
    ...['summarise', 'translate'].map((key) => post('a', { 'x-prompt-key': key })),
  ];
  expect((await project.record(calls, { env })).summary.recorded).toBe(4);
  expect((await project.replay(calls)).summary).toMatchObject({ replayed: 4, unused: [] });
});

test('a cassette follows ignore-text, but not to another value than its answer quotes', async () => {
  const project = await ownProject({ providers: { openai: { 'ignore-text': ['dates'] } } });
  const on = (date, question) =>
    chat({ messages: [{ role: 'system', content: `Today is ${date}.` }, ...said(question)] });
  project.provider.next({}, { json: chatAnswer({ content: 'It is 2027-01-04.' }) });
  await project.record([on('2027-01-04', 'Hello'), on('2027-01-04', 'Date?')]);
  const calls = [on('2027-01-05', 'Hello'), on('2027-01-05', 'Date?'), on('2027-01-04', 'Date?')];
  const { replies } = await project.replay(calls, { settings: null });
  expect(replies.map(({ status }) => status === 200)).toEqual([true, false, true]);
});
