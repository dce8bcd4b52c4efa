// What a miss adds to a direct call of the provider. The two alternate, one request at a time.
import { setTimeout as sleep } from 'node:timers/promises';
import { ask, check, repeat } from '../client.ts';
import { atMost, median, percentile } from '../figures.ts';
import { newLabel } from '../prompts.ts';
import { SETUPS } from '../rig.ts';

const PACED = { events: 50, gapMs: 5 };

const askNew = (target, shape) => ask(target, newLabel(), { ...shape, expect: target.isReprise && 'MISS' });

/** When each event arrived, less when it was sent. The two clocks differ by a constant, which a comparison cancels. */
async function chunkLags(target) {
  const lags = [];
  const onChunk = (chunk) => {
    for (const [, sentAt] of `${chunk}`.matchAll(/sent at ([\d.]+)"/g)) lags.push(performance.now() - Number(sentAt));
  };
  await askNew(target, { stream: true, mock: PACED, onChunk });
  check(lags.length === PACED.events - 1, `only ${lags.length} events came with their time`);
  return lags;
}

/** The median and 99th percentile of what `measure` gives through the host, less the median without it. */
async function added(rig, host, count, measure) {
  const pairs = await repeat(count, async () => {
    // Lets the last miss's background write finish.
    await sleep(2);
    return [await measure(rig.provider), await measure(host)];
  });
  const [direct, proxied] = [0, 1].map((side) => pairs.flatMap((pair) => pair[side]));
  return [median(proxied) - median(direct), percentile(proxied, 0.99) - median(direct)];
}

export const miss = {
  title: 'Miss, time added before the first byte and to each chunk',
  async run(rig, { rounds, seconds = 10 }) {
    const rows = [];
    const count = 10 * rounds * seconds;
    const firstByte = (shape) => async (target) => (await askNew(target, shape)).firstByteMs;
    for (const [name, store] of SETUPS) {
      const host = await rig.contender(name, { store });
      await repeat(3 * count, (index) => askNew(host, { stream: index % 2 === 0 }), 8);
      const [jsonP50Ms, jsonP99Ms] = await added(rig, host, count, firstByte({}));
      const [streamP50Ms, streamP99Ms] = await added(rig, host, count, firstByte({ stream: true }));
      const [chunkP50Ms, chunkP99Ms] = await added(rig, host, rounds, chunkLags);
      rows.push({ host: name, store, jsonP50Ms, jsonP99Ms, streamP50Ms, streamP99Ms, chunkP50Ms, chunkP99Ms });
    }
    const targets = rows.flatMap(({ host, store, jsonP50Ms, streamP50Ms, chunkP50Ms }) => [
      atMost(`${host} on ${store}, first byte`, Math.max(jsonP50Ms, streamP50Ms), 2, 'ms'),
      atMost(`${host} on ${store}, each chunk`, chunkP50Ms, 1, 'ms'),
    ]);
    return { rows, targets };
  },
};
