// The time to key a body: that of a memory hit, less that of an empty handler which reads the same bytes.
import { ask } from '../client.ts';
import { atMost } from '../figures.ts';
import { typical } from '../growth.ts';
import { newLabel } from '../prompts.ts';

const KILOBYTES = [1, 10, 100, 1000, 8000];

export const keyTime = {
  title: 'Key time, from 1 KB to 8 MB',
  async run(rig, { rounds }) {
    const rows = [];
    const targets = [];
    for (const [name, ceiling] of [
      ['server', 'empty Bun'],
      ['worker', 'empty Worker'],
    ]) {
      const [host, empty] = [await rig.contender(name), await rig.contender(ceiling)];
      for (const sizeKb of KILOBYTES) {
        const [label, bytes] = [newLabel(), 1000 * sizeKb];
        const time = (target, shape = () => ({})) =>
          typical(rounds * (sizeKb < 1000 ? 100 : 5), async () => (await ask(target, label, { bytes, ...shape() })).ms);
        await ask(host, label, { bytes, expect: 'MISS' });
        const readMs = await time(empty);
        const freshIdMs = (await time(host, () => ({ expect: 'HIT' }))) - readMs;
        const identicalMs = (await time(host, () => ({ expect: 'HIT', id: label }))) - readMs;
        // An excluded value below the top defeats the shortcut for repeats, so this is the whole cost of a key.
        const parsedMs = (await time(host, () => ({ expect: 'HIT', metadata: { trace: newLabel() } }))) - readMs;
        rows.push({
          host: name,
          sizeKb,
          readMs,
          identicalMs,
          freshIdMs,
          parsedMs,
          parsedMsPerMb: (1000 * parsedMs) / sizeKb,
        });
      }
      const [middle, , largest] = rows.slice(-3).map((row) => row.parsedMsPerMb);
      targets.push(atMost(`${name}, time per byte at 8 MB against 100 KB`, largest / middle, 1.5, 'x'));
    }
    return { rows, targets };
  },
};
