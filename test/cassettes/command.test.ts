import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { refuseRedirection } from '../../src/cassettes/environment.ts';
import { loadConfig } from '../../src/config/config.ts';
import { API_KEY, chat, withFields } from '../e2e/calls.ts';
import { ownProject, statuses } from './session.ts';

test("the command's arguments, output and exit code pass through", async () => {
  const project = await ownProject();
  const script = 'console.log(process.argv.slice(1).join("|")); process.exit(7)';
  const { stdout, stderr, code } = await project.start('record', ['node', '-e', script, '--', '--json', '$HOME *'])
    .exited;
  expect([stdout, code]).toEqual(['--json|$HOME *\n', 7]);
  expect(stderr).toContain('No call reached Reprise');
});

test.each([
  ['record', ['no-such-command'], 127, 'The command "no-such-command" was not found.'],
  ['record', ['npm test'], 127, 'use sh -c'],
  ['record', ['./plain.txt'], 126, 'Cannot run "./plain.txt"'],
  ['record', [''], 127, 'was not found'],
  ['record', [], 2, 'command'],
  ['replay', ['true'], 2, 'There is no folder cassettes'],
])('%s %j is refused in one line', async (mode, command, exitCode, words) => {
  const project = await ownProject();
  writeFileSync(join(project.cwd, 'plain.txt'), '');
  const { output, code } = await project.start(mode, command).exited;
  expect(output.trim().split('\n')).toEqual([expect.stringContaining(words)]);
  expect(code).toBe(exitCode);
});

test('the command gets base URLs, and on replay a dummy for each key that is unset', async () => {
  const project = await ownProject();
  const recording = await project.open('record');
  expect(recording.env.OPENAI_API_KEY).toBeUndefined();
  await recording.end();
  const { env, host } = await project.open('replay', { env: { GOOGLE_API_KEY: 'mine', NO_PROXY: 'corp.example' } });
  expect(env).toMatchObject({
    OPENAI_API_BASE: `${host.url}/openai/v1`,
    ANTHROPIC_API_URL: `${host.url}/anthropic`,
    GEMINI_API_BASE: `${host.url}/gemini/v1beta`,
    OPENAI_API_KEY: expect.stringContaining('dummy'),
    GOOGLE_API_KEY: 'mine',
    NO_PROXY: 'corp.example,127.0.0.1',
  });
  expect(env.GEMINI_API_KEY).toBeUndefined();
  expect(env.BUN_FEATURE_FLAG_NO_ORPHANS).toBeUndefined();
});

test("a team server's --config applies, and its tokens, team key and Redis do not", async () => {
  const project = await ownProject();
  const tables = ['deepseek', 'anthropic', 'gemini', 'openai'].map(
    (name) => `[providers.${name}]\nbase-url = "${project.provider.url}"\n`,
  );
  writeFileSync(join(project.cwd, 'team.toml'), `${tables.join('')}exclude-fields = ["run"]\napi-key-env = "TEAM_KEY"`);
  const env = { PROXY_TOKENS: 'ci:token', REDIS_URL: 'not a URL', UPSTASH_REDIS_REST_TOKEN: 'half a pair' };
  const call = chat();
  const calls = [withFields(call, { run: 1 }), withFields(call, { run: 2 })];
  expect(statuses(await project.record(calls, { settings: null, env, args: ['--config', 'team.toml'] }))).toEqual([
    200, 200,
  ]);
  expect(project.provider.calls.map(({ headers }) => headers.authorization)).toEqual([`Bearer ${API_KEY}`]);
});

test("recording refuses to send another vendor's key to a built-in provider", () => {
  const env = { OPENAI_BASE_URL: 'https://vendor.example/openai/v1' };
  expect(() => refuseRedirection(env, loadConfig({}))).toThrow('OPENAI_BASE_URL points at vendor.example');
  const configured = loadConfig({}, { providers: { openai: { 'base-url': env.OPENAI_BASE_URL } } });
  expect(() => refuseRedirection(env, configured)).not.toThrow();
  expect(() => refuseRedirection({ OPENAI_BASE_URL: 'http://localhost:8787/openai/v1' }, loadConfig({}))).toThrow();
});
