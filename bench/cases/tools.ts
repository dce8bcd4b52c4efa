// What an operator runs: the metrics, and each command of `reprise` from its start to its exit.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { REPRISE_BIN } from '../../test/support/hosts.ts';
import { launch } from '../../test/support/processes.ts';
import { admin, check } from '../client.ts';
import { variables } from '../contenders.ts';
import { growthCase } from '../growth.ts';
import { pinned } from '../machine.ts';
import { CHAT_PATH, chatRequest, HEADERS, newLabel } from '../prompts.ts';
import { SETUPS } from '../rig.ts';
import { fill, messages, newKeys } from './width.ts';

/** Runs a command with `--json`, and gives its time if what it printed `isRight`. */
async function reprise(rig, [command, ...args], isRight) {
  const startedAt = performance.now();
  const line = pinned([process.execPath, REPRISE_BIN, command, '--json', ...args]);
  const { code, stdout, output } = await launch(...line, { env: variables(rig) }).exited;
  const ms = performance.now() - startedAt;
  check(code === 0 && isRight(JSON.parse(stdout)), `reprise ${command} gave ${code}: ${output.slice(-400)}`);
  return ms;
}

/** Sends traffic for so many models, and waits until it has been counted. Gives the first model's name. */
async function useModels(host, count) {
  const model = (index) => `model-${index % count}`;
  await fill(host, 10 * count, (index) => ({ model: model(index) }));
  for (let tries = 0; !(await admin(host, '/metrics')).bytes.includes(model(0)); tries++) {
    check(tries < 100, 'the traffic never showed in /metrics');
    await sleep(200);
  }
  return model(0);
}

const scrape = (path) => async (host, models) => {
  const model = await useModels(host, models);
  return async () => {
    const { bytes, ms } = await admin(host, path);
    check(bytes.includes(model), `${path} lacks ${model}`);
    return ms;
  };
};

async function stats(host, models, rig) {
  const model = await useModels(host, models);
  return () => reprise(rig, ['stats', '--url', host.url], (reply) => JSON.stringify(reply).includes(model));
}

const purge = (host, count, rig) => () =>
  reprise(rig, ['purge', '--url', host.url, '--key', ...newKeys(count)], ({ applied }) => applied === count);

function explain(host, count, rig) {
  const files = [newLabel(), newLabel()].map((label) => {
    const file = join(rig.folder(), 'request.json');
    const body = JSON.parse(chatRequest(label, messages(count)));
    writeFileSync(file, JSON.stringify({ path: `/openai${CHAT_PATH}`, headers: HEADERS, body }));
    return file;
  });
  return () => reprise(rig, ['explain', '--url', host.url, ...files], ({ differences }) => differences.length === 1);
}

const SUITE = join(import.meta.dirname, '../programs/suite.ts');

function runSuite(rig, mode, folder, calls) {
  const args = [mode, '--dir', folder, '--', process.execPath, SUITE, `${calls}`];
  return reprise(rig, args, (summary) => summary[`${mode}ed`] === calls);
}

const record = (_, count, rig) => () => runSuite(rig, 'record', rig.folder(), count);

const replay = (callsOf) => async (_, count, rig) => {
  const folder = rig.folder();
  await runSuite(rig, 'record', folder, count);
  return () => runSuite(rig, 'replay', folder, callsOf(count));
};

export const tools = {
  metrics: growthCase('Metrics and statistics', SETUPS, [
    { job: '/metrics', usual: 10, unit: 'models', prepare: scrape('/metrics') },
    { job: '/_admin/stats', usual: 10, unit: 'models', prepare: scrape('/_admin/stats') },
  ]),
  commands: growthCase(
    'Commands that talk to a deployment',
    [['server', 'redis']],
    [
      { job: 'reprise purge', usual: 100, unit: 'keys', prepare: purge },
      { job: 'reprise stats', usual: 10, unit: 'models', prepare: stats },
      { job: 'reprise explain', usual: 500, unit: 'messages', prepare: explain },
    ],
  ),
  cassettes: growthCase(
    'Record and replay, with the time of the suite that they run',
    [[]],
    [
      { job: 'reprise record', usual: 1000, unit: 'cassettes', prepare: record, repeats: 1 },
      {
        job: 'reprise replay, start-up and one call',
        usual: 1000,
        unit: 'cassettes',
        prepare: replay(() => 1),
        repeats: 1,
      },
      {
        job: 'reprise replay, every call',
        usual: 1000,
        unit: 'cassettes',
        prepare: replay((count) => count),
        repeats: 1,
      },
    ],
  ),
};
