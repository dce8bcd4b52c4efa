// Requests per second on one core, as a ratio to a rival measured in the same rounds.

import { njsModule } from '../contenders.ts';
import { atLeast, median, medians } from '../figures.ts';
import { prime, runLoad, STANDARD_LOAD } from '../load.ts';
import { need } from '../machine.ts';
import { conversation, newLabel } from '../prompts.ts';

const STREAMED = { stream: true, mock: { isReady: true } };
const sized = (kilobytes, fields = {}) => ({
  ...STANDARD_LOAD,
  repeated: 200,
  shape: { ...conversation(kilobytes), ...fields },
});
/** Varnish can serve only what repeats byte for byte. */
const identical = (...size) => ({ ...sized(...size), id: newLabel() });
const HITS_ONLY = { newEvery: 0, tier: /detail=memory/ };

/** The first of `names` is measured against the second. A third is the floor for a cache on that runtime. */
function contest(title, names, target, load, { settings = undefined, store = undefined } = {}) {
  return {
    title,
    prepare() {
      need('wrk');
      if (names.includes('nginx')) njsModule();
      if (names.includes('Varnish')) need('varnishd');
    },
    async run(rig, { rounds, seconds = 10 }) {
      const contenders = [];
      for (const name of names) {
        const contender = await rig.contender(name, {
          settings,
          isStream: load.shape?.stream,
          ...(name === names[0] && store && { store }),
        });
        await prime(contender, load);
        // The code of a miss runs for one request in ten, and takes this long to be compiled.
        await runLoad(rig, contender, load, Math.min(5 * seconds, 10));
        contenders.push({ ...contender, results: [] });
      }
      for (let round = 0; round < rounds; round++) {
        for (const contender of round % 2 ? contenders.toReversed() : contenders) {
          contender.results.push(await runLoad(rig, contender, load, seconds));
        }
      }

      const [ours, rival] = contenders;
      const ratiosOf = ({ results }) =>
        results.map(({ perSecond }, round) => perSecond / rival.results[round].perSecond);
      const rates = ratiosOf(ours);
      const targets = [{ ...atLeast(`rate against ${rival.name}`, median(rates), target, 'x'), rounds: rates }];
      const rows = contenders.map((one) => ({
        contender: one.name,
        ratio: median(ratiosOf(one)),
        ...medians(one.results),
      }));
      const notes = rows
        .filter((row) => row.loadBusyPercent > 90 && row.busyPercent < 90)
        .map((row) => `The load core was the limit for ${row.contender}, so its rate is understated.`);
      return { rows, targets, notes };
    },
  };
}

const NGINX = ['server', 'nginx'];
const VARNISH = ['server', 'Varnish', 'bare Bun'];
const CEILING = ['worker', 'empty Worker'];
const WITH_FLOOR = [...CEILING, 'bare Worker'];
const SQLITE = { store: 'sqlite' };
const NESTED = { ...sized(60), isNested: true };
const excluding = (more) => ({
  ...SQLITE,
  settings: { providers: { openai: { 'exclude-fields': ['trace.id'], ...more } } },
});

export const throughput = {
  'server-redis': contest('Server, 300 bytes, Redis', [...NGINX, 'bare Bun'], 2, STANDARD_LOAD),
  'server-sqlite': contest('Server, 300 bytes, SQLite', NGINX, 1.5, STANDARD_LOAD, SQLITE),
  'server-json': contest('Server, 4 KB, JSON answer', VARNISH, 2, identical(4), SQLITE),
  'server-stream-hits': contest(
    'Server, 4 KB, stream, hits only',
    VARNISH,
    1.5,
    { ...identical(4, STREAMED), ...HITS_ONLY },
    SQLITE,
  ),
  'server-stream': contest('Server, 4 KB, stream', VARNISH, 1.2, identical(4, STREAMED), SQLITE),
  'server-long': contest('Server, 60 KB, stream', VARNISH, 2, identical(60, STREAMED), SQLITE),
  'server-nested': contest('Server, 60 KB, nested id', NGINX, 4, NESTED, excluding()),
  'server-masked': contest(
    'Server, 60 KB, nested id, ignore-text',
    NGINX,
    4,
    NESTED,
    excluding({ 'ignore-text': ['dates', 'uuids'] }),
  ),
  'worker-hits': contest('Worker, memory hits, JSON', WITH_FLOOR, 0.85, { ...identical(4), ...HITS_ONLY }),
  'worker-stream-hits': contest('Worker, memory hits, stream', WITH_FLOOR, 0.85, {
    ...identical(4, STREAMED),
    ...HITS_ONLY,
  }),
  'worker-rest': contest('Worker, 300 bytes, REST', WITH_FLOOR, 0.5, STANDARD_LOAD),
  'worker-sqlite': contest('Worker, 300 bytes, embedded store', CEILING, 0.5, STANDARD_LOAD, SQLITE),
};
