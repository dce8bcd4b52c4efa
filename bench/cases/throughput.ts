// Requests per second on one core, as a ratio to a rival measured in the same rounds.
import { njsModule } from '../contenders.ts';
import { atLeast, atMost, median, medians } from '../figures.ts';
import { prime, runLoad, STANDARD_LOAD } from '../load.ts';
import { need } from '../machine.ts';
import { newLabel } from '../prompts.ts';

const LONG_PROMPTS = { ...STANDARD_LOAD, bytes: 100_000, repeated: 50, newEvery: 0 };

/** The first of `names` is measured against the second. Any further one is shown for scale. */
function contest(title, names, target, load, { settings = undefined, comparesP99 = false } = {}) {
  return {
    title,
    prepare() {
      need('wrk');
      if (names.includes('nginx')) njsModule();
    },
    async run(rig, { rounds, seconds = 10 }) {
      const contenders = [];
      for (const name of names) {
        const contender = await rig.contender(name, { settings });
        await prime(contender, load);
        await runLoad(rig, contender, load, Math.min(seconds, 5));
        contenders.push({ ...contender, results: [] });
      }
      for (let round = 0; round < rounds; round++) {
        for (const contender of round % 2 ? contenders.toReversed() : contenders) {
          contender.results.push(await runLoad(rig, contender, load, seconds));
        }
      }

      const [ours, rival] = contenders;
      const ratios = (field) => ours.results.map((result, round) => result[field] / rival.results[round][field]);
      const rates = ratios('perSecond');
      const targets = [{ ...atLeast(`rate against ${rival.name}`, median(rates), target, 'x'), rounds: rates }];
      if (comparesP99) targets.push(atMost(`p99 against ${rival.name}`, median(ratios('p99Ms')), 1, 'x'));
      const rows = contenders.map(({ name, results }) => ({ contender: name, ...medians(results) }));
      const notes = rows
        .filter((row) => row.loadBusyPercent > 90 && row.busyPercent < 90)
        .map((row) => `The load core was the limit for ${row.contender}, so its rate is understated.`);
      return { rows, targets, notes, rival: rival.name };
    },
  };
}

const AGAINST_NGINX = ['server', 'nginx'];
const AGAINST_CEILING = ['worker', 'empty Worker'];

export const throughput = {
  'server-standard': contest('Server, standard load', [...AGAINST_NGINX, 'empty Bun'], 2, STANDARD_LOAD, {
    comparesP99: true,
  }),
  'server-long': contest('Server, 100 KB prompts, fresh request_id', AGAINST_NGINX, 6, LONG_PROMPTS),
  'server-identical': contest('Server, 100 KB prompts, identical bytes', AGAINST_NGINX, 20, {
    ...LONG_PROMPTS,
    id: newLabel(),
  }),
  'server-redis': contest(
    'Server, every hit from Redis',
    AGAINST_NGINX,
    1.2,
    { ...STANDARD_LOAD, tier: /detail=(?!memory)/ },
    { settings: { 'memory-mb': 0 } },
  ),
  'worker-memory': contest('Worker, memory hits', AGAINST_CEILING, 0.7, {
    ...STANDARD_LOAD,
    newEvery: 0,
    tier: /detail=memory/,
  }),
  'worker-standard': contest('Worker, standard load', AGAINST_CEILING, 0.45, STANDARD_LOAD),
};
