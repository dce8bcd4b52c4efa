import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ownFolder } from '../e2e/command.ts';
import { ownProject, program } from './session.ts';

const KEYS = {
  OPENAI_API_KEY: 'sk-real-openai-1',
  OPENAI_ORG_ID: 'org-Real1234',
  ANTHROPIC_API_KEY: 'sk-real-anthropic-2',
  GEMINI_API_KEY: 'real-gemini-3',
  DEEPSEEK_API_KEY: 'sk-real-deepseek-4',
};

test('a suite on the real SDKs replays identically from another folder, with no provider, key or configuration', async () => {
  const project = await ownProject();
  const recorded = await project.start('record', program('evals'), { env: KEYS }).exited;
  expect(recorded.stderr).toContain('17 calls: 0 replayed, 17 recorded');
  expect(recorded.code).toBe(0);
  const { toolLoop, samples } = JSON.parse(recorded.stdout);
  expect(toolLoop.filter(({ role }) => role === 'tool')).toHaveLength(2);
  expect(new Set(samples).size).toBe(5);
  expect(project.provider.calls[0].headers.authorization).toBe(`Bearer ${KEYS.OPENAI_API_KEY}`);
  const files = project.files();
  for (const key of Object.values(KEYS)) expect(JSON.stringify(files)).not.toContain(key);

  const again = await project.start('record', program('evals'), { env: KEYS, args: ['--prune'] }).exited;
  expect(again.stdout).toBe(recorded.stdout);
  expect(project.provider.calls).toHaveLength(17);
  expect(project.files()).toEqual(files);

  await project.provider.stop();
  const folder = ownFolder();
  cpSync(project.dir, join(folder, 'my tapes'), { recursive: true });
  const options = { folder, settings: null, args: ['--dir', 'my tapes'] };
  const replayed = await project.start('replay', program('evals'), options).exited;
  expect(replayed.stderr).toContain('17 calls: 17 replayed, 0 missed');
  expect(replayed.stdout).toBe(recorded.stdout);
  expect(replayed.code).toBe(0);
});
