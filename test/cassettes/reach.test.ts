// Nothing goes past a replay, and nothing secret or of another session comes out of one.

import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { chat, said, scriptUpload, unique, withFields, withHeaders } from '../e2e/calls.ts';
import { delta, STREAM_END } from '../races/upstream.ts';
import { ownProject, program } from './session.ts';

test.each([{}, { OPENAI_API_KEY: 'sk-real-openai-1' }])(
  'uploads, batch results and Azure replay offline (%j)',
  async (more) => {
    const project = await ownProject();
    const { provider } = project;
    scriptUpload(provider);
    provider.next(
      { json: { results_url: `${provider.url}/v1/messages/batches/batch_1/results` } },
      { chunks: ['{"custom_id":"a"}\n'] },
    );
    const env = {
      ...more,
      GEMINI_API_KEY: 'real-gemini-1',
      ANTHROPIC_API_KEY: 'sk-real-2',
      AZURE_OPENAI_API_KEY: 'real-azure-3',
      AZURE_OPENAI_ENDPOINT: `${provider.url}/resource/`,
    };
    const recorded = await project.start('record', program('linked'), { env }).exited;
    expect(recorded.stderr).toContain('5 calls: 0 replayed, 5 recorded');
    expect(provider.calls[4].path).toBe('/resource/openai/deployments/mine/chat/completions?api-version=2024-10-21');

    await provider.stop();
    const replayed = await project.start('replay', program('linked'), { env: more, settings: null }).exited;
    expect(replayed).toMatchObject({ code: 0, stdout: recorded.stdout, stderr: expect.stringContaining('5 replayed') });
  },
);

test('a replay that plays none of its cassettes fails', async () => {
  const project = await ownProject();
  await project.record([chat()]);
  expect((await project.replay([])).summary).toMatchObject({ exitCode: 1, problems: ['No cassette was played.'] });
});

test("a gateway's sessions have cassettes of their own, and a vendor's share one", async () => {
  const project = await ownProject({ providers: { gateway: {} } });
  const calls = [chat({}, '/gateway/v1'), chat()].flatMap((call) => [
    withHeaders(call, { 'x-session-id': 'session-one' }),
    withHeaders(call, { 'x-session-id': 'session-two' }),
    withFields(call, { user: 'three' }),
  ]);
  const { texts } = await project.record(calls);
  expect(new Set(texts).size).toBe(4);
  expect((await project.replay(calls.toReversed(), { settings: null })).texts).toEqual(texts.toReversed());
  expect(JSON.stringify(project.files())).not.toContain('session-one');
});

test('a cassette of 0.1.0 replays whatever its upstream is now taken for', async () => {
  const project = await ownProject({ providers: { openai: { vendor: undefined } } });
  cpSync(new URL('format-1.json', import.meta.url), join(project.dir, 'old.json'));
  const call = withHeaders(chat({ messages: said('Grüße'), user: unique() }), { 'x-session-id': unique() });
  expect((await project.replay([call])).replies[0].status).toBe(200);
});

test('a key reaches no cassette spelled across events, nor a short one in an error', async () => {
  const project = await ownProject();
  const pieces = ['It is sk-pro', 'vider-key-', 'for-t', 'ests, I think'];
  project.provider.next(
    { chunks: [...pieces.map((piece) => delta(piece)), STREAM_END] },
    { status: 403, json: { error: 'sk-1234 is barred' } },
  );
  const calls = [chat({ stream: true }), withHeaders(chat(), { authorization: 'Bearer sk-1234' })];
  await project.record(calls);
  const [stream, error] = (await project.replay(calls)).texts;
  expect([...stream.matchAll(/"content":"(.*?)"/g)].map(([, piece]) => piece).join('')).toBe(
    'It is <redacted>, I think',
  );
  expect(error).toContain('<redacted> is barred');
});
