// A fully cached batch, against the same number of bytes served as whole entries, one after another.

import { batchOf, embed, newInputs, sendBatch } from '../batches.ts';
import { ask, check, expectStatus, repeat } from '../client.ts';
import { atMost } from '../figures.ts';
import { growthTarget, typical } from '../growth.ts';
import { cpuMs, quiet, sum } from '../machine.ts';
import { newLabel } from '../prompts.ts';
import { SETUPS } from '../rig.ts';

const INPUTS = 2048;
const ENTRY_BYTES = 8_000_000;

/** The time of `hits`, a list of replies, and the tiers that they came from. */
async function timeHits(host, count, hits) {
  await quiet(host.pids);
  let replies;
  let runs = 0;
  const before = cpuMs(host.pids);
  const ms = await typical(count, async () => {
    runs++;
    replies = await hits();
    return sum(replies.map((reply) => expectStatus(reply, 'HIT').ms));
  });
  const tiers = new Set(replies.map(({ headers }) => headers['cache-status'].split('detail=')[1]));
  return {
    ms,
    cpuMs: (cpuMs(host.pids) - before) / runs,
    tier: [...tiers].join('+'),
    bytes: sum(replies.map(({ bytes }) => bytes.length)),
  };
}

async function cachedBatch(host, count, batch) {
  await embed(host, batch, 'MISS');
  await quiet(host.pids);
  const { bytes } = await embed(host, batch, 'HIT');
  const timed = await timeHits(host, count, async () => [await sendBatch(host, batch)]);
  check(timed.bytes === bytes.length, 'hits of one batch differ in length');
  return timed;
}

async function wholeEntries(host, count, bytes) {
  const labels = Array.from({ length: Math.ceil(bytes / ENTRY_BYTES) }, newLabel);
  const mock = { bytes: Math.round(bytes / labels.length) };
  const askAll = () => repeat(labels.length, (at) => ask(host, labels[at], { mock }));
  await askAll();
  return timeHits(host, count, askAll);
}

export const embeddingsHit = {
  title: 'A cached batch of 2,048 x 1,536, against whole entries and against a tenth of it',
  async run(rig, { rounds }) {
    const rows = [];
    for (const [name, store] of SETUPS) {
      for (const job of ['base64', 'float']) {
        await using scene = rig.branch();
        const host = await scene.contender(name, { store });
        const tenth = await cachedBatch(host, 3 * rounds, batchOf(newInputs(Math.round(INPUTS / 10)), job));
        const half = await cachedBatch(host, 3 * rounds, batchOf(newInputs(INPUTS / 2), job));
        const batch = await cachedBatch(host, 3 * rounds, batchOf(newInputs(INPUTS), job));
        const whole = await wholeEntries(host, 3 * rounds, batch.bytes);
        rows.push({
          ...{ job, host: name, store, replyMb: batch.bytes / 1e6, batchMs: batch.ms, batchFrom: batch.tier },
          ...{ wholeMs: whole.ms, wholeFrom: whole.tier, ratio: batch.ms / whole.ms },
          ...{ halfMs: half.ms, halfFrom: half.tier },
          ...{
            tenthMs: tenth.ms,
            tenthFrom: tenth.tier,
            growth: batch.ms / tenth.ms,
            cpuGrowth: batch.cpuMs / tenth.cpuMs,
          },
        });
      }
    }
    const worst = atMost('worst batch against whole entries', Math.max(...rows.map(({ ratio }) => ratio)), 3, 'x');
    return { rows, targets: [worst, growthTarget(rows)] };
  },
};
