// An upload that passes through. A provider that is slow to read shows whether the host holds the sender back.
import { Readable } from 'node:stream';
import { check, expectStatus, send } from '../client.ts';
import { atMost } from '../figures.ts';
import { growthTarget, typical } from '../growth.ts';
import { MB, peakMb, resetPeak, residentMb } from '../machine.ts';
import { HEADERS } from '../prompts.ts';
import { HOSTS } from '../rig.ts';

const [USUAL_MB, LARGE_MB] = [20, 200];
const PIECE = Buffer.alloc(MB, 'x');

async function sendFile(host, megabytes, waitMs = 0) {
  const type = 'multipart/form-data; boundary=unread';
  const headers = { ...HEADERS, 'content-type': type, 'content-length': megabytes * MB };
  const file = Readable.from(new Array(megabytes).fill(PIECE));
  const reply = expectStatus(await send(`${host.base}/v1/files?waitMs=${waitMs}`, file, { headers }), 'BYPASS');
  check(JSON.parse(reply.bytes).bytes === megabytes * MB, `the provider received ${reply.bytes}`);
  return reply.ms;
}

export const upload = {
  title: `Uploads of ${USUAL_MB} MB and ${LARGE_MB} MB`,
  async run(rig, { rounds }) {
    const rows = [];
    for (const [name] of HOSTS) {
      // Each on a new host, which has no freed memory to reuse.
      const rise = async (waitMs) => {
        const host = await rig.contender(name);
        resetPeak(host.pids);
        const before = residentMb(host.pids);
        await sendFile(host, LARGE_MB, waitMs);
        return peakMb(host.pids) - before;
      };
      const host = await rig.contender(name);
      const usualMs = await typical(rounds, () => sendFile(host, USUAL_MB));
      const tenfoldMs = await typical(rounds, () => sendFile(host, LARGE_MB));
      const memory = { memoryRiseMb: await rise(0), withSlowProviderMb: await rise(1500) };
      rows.push({ host: name, usualMs, tenfoldMs, growth: tenfoldMs / usualMs, ...memory });
    }
    const held = rows.map((row) =>
      atMost(`${row.host}, rise in memory`, Math.max(row.memoryRiseMb, row.withSlowProviderMb), LARGE_MB / 4, 'MB'),
    );
    return { rows, targets: [growthTarget(rows), ...held] };
  },
};
