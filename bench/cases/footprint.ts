// How soon `reprise serve` answers, and what it keeps resident.
import { bunHost } from '../../src/server/host.ts';
import { repeat } from '../client.ts';
import { atMost, medians } from '../figures.ts';
import { prime, runLoad, STANDARD_LOAD } from '../load.ts';
import { MB, need, peakMb, quiet, residentMb } from '../machine.ts';

export const footprint = {
  title: 'Server, time to ready and resident memory',
  prepare: () => need('wrk'),
  async run(rig, { rounds, seconds = 10 }) {
    const idle = [];
    for (const store of ['sqlite', 'redis']) {
      const starts = await repeat(rounds, async () => {
        const server = await rig.contender('server', { store });
        await quiet(server.pids);
        return { readyMs: server.readyMs, totalMb: residentMb(server.pids) };
      });
      idle.push({ state: `idle, on ${store}`, ...medians(starts) });
    }

    const server = await rig.contender('server');
    await prime(server, STANDARD_LOAD);
    const loaded = [];
    // The second load is the one that fills the memory tier.
    for (const [state, newEvery] of [
      ['peak, standard load', STANDARD_LOAD.newEvery],
      ['peak, only new prompts', 1],
    ]) {
      await runLoad(rig, server, { ...STANDARD_LOAD, newEvery }, 2 * seconds);
      loaded.push({ state, totalMb: peakMb(server.pids) });
    }

    const worst = (rows, field) => Math.max(...rows.map((row) => row[field]));
    const targets = [
      atMost('ready', worst(idle, 'readyMs'), 500, 'ms'),
      atMost('idle', worst(idle, 'totalMb'), 100, 'MB'),
      atMost('under load', worst(loaded, 'totalMb'), bunHost().memoryBytes / MB + 150, 'MB'),
    ];
    return { rows: [...idle, ...loaded], targets };
  },
};
