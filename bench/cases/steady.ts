import { join } from 'node:path';
import { launch } from '../../test/support/processes.ts';
import { check } from '../client.ts';
import { bodyTemplate, checkCalls, STANDARD_LOAD as load, prime } from '../load.ts';
import { cpuMs, need, peakMb } from '../machine.ts';
import { CHAT_PATH, HEADERS } from '../prompts.ts';

async function runK6(given) {
  const args = ['run', '--quiet', '--no-usage-report', '--address=', join(import.meta.dirname, '../steady.k6.js')];
  const { code, stdout, stderr } = await launch('k6', args, { env: { GIVEN: JSON.stringify(given) } }).exited;
  check(code === 0, `k6 failed: ${stderr.slice(-1000)}`);
  return JSON.parse(stdout);
}

export const steady = (name) => ({
  title: `Standard load from k6 on the ${name}, every reply checked`,
  prepare: () => need('k6'),
  async run(rig, { seconds = 120 }) {
    const host = await rig.contender(name);
    await prime(host, load);
    const given = { url: host.base + CHAT_PATH, headers: HEADERS, template: bodyTemplate(load), load, seconds };
    const cpuBefore = cpuMs(host.pids);
    const { metrics, root_group } = await runK6(given);
    const { count: requests, rate: perSecond } = metrics.http_reqs.values;
    const failed = root_group.checks.filter(({ fails }) => fails > 0).map((one) => `${one.fails} failed "${one.name}"`);
    check(failed.length === 0, `of ${requests} replies, ${failed.join(', ')}`);
    const calls = (await rig.provider.calls()) - load.repeated;
    checkCalls(name, { calls, newPrompts: Math.ceil(requests / load.newEvery), requests });

    const { med: p50Ms, 'p(99)': p99Ms } = metrics.http_req_duration.values;
    const row = { requests, checksPassed: metrics.checks.values.passes, perSecond, p50Ms, p99Ms };
    const busyPercent = (100 * (cpuMs(host.pids) - cpuBefore)) / (1000 * seconds);
    return { rows: [{ ...row, hitPercent: 100 * (1 - calls / requests), peakMb: peakMb(host.pids), busyPercent }] };
  },
});
