// Mixed traffic for a long time, with purges and a Redis restart or failover. Every reply is checked against its prompt.
import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { DONE } from '../../test/support/answers/reply.ts';
import { admin, ask, check, repeat } from '../client.ts';
import { atMost, median } from '../figures.ts';
import { residentMb } from '../machine.ts';
import { newLabel, repeatedLabel } from '../prompts.ts';

const [CALLERS, REPEATED, TAGS] = [50, 2000, 50];
const STREAM = { stream: true, mock: { events: 40, gapMs: 20 } };

class Soak {
  counts = { requests: 0, hits: 0, streams: 0, disconnects: 0, purges: 0, hitsAfterRestart: 0 };
  problems = [];
  memory = [];
  /** For each tag, how many calls the provider had had before its last purge. Answers carry their call's number. */
  #purgedUpTo = new Array(TAGS).fill(0);
  #hasRestarted = false;

  constructor(host, provider, seconds) {
    Object.assign(this, { host, provider, ms: 1000 * seconds, startedAt: performance.now() });
  }

  get #progress() {
    return (performance.now() - this.startedAt) / this.ms;
  }

  async #until(end, step, gapMs) {
    while (this.#progress < end) {
      await step().catch((error) => this.problems.push(error.message));
      await sleep(gapMs);
    }
  }

  async #call() {
    const index = randomInt(REPEATED);
    const label = randomInt(5) === 0 ? newLabel() : repeatedLabel(index);
    const isStream = index % 4 === 0;
    const leaves = isStream && randomInt(10) === 0;
    const purgedUpTo = this.#purgedUpTo[index % TAGS];
    this.counts.requests++;
    const { bytes, cache } = await ask(this.host, label, {
      ...(isStream && STREAM),
      headers: { 'x-cache-tags': `tag-${index % TAGS}` },
      onChunk: leaves ? (_, leave) => leave() : undefined,
    });
    const text = `${bytes}`;
    check(Number(/chatcmpl-(\d+)/.exec(text)[1]) > purgedUpTo, `${label} got an answer from before its purge`);
    if (!leaves) check(isStream ? text.endsWith(DONE) : JSON.parse(text).usage, `${label} got part of an answer`);
    if (isStream) this.counts[leaves ? 'disconnects' : 'streams']++;
    if (cache === 'HIT') this.counts.hits++;
    if (cache === 'HIT' && this.#hasRestarted) this.counts.hitsAfterRestart++;
  }

  async #purge() {
    const tag = randomInt(TAGS);
    const calls = await this.provider.calls();
    await admin(this.host, '/_admin/purge', { tags: [`tag-${tag}`] });
    this.#purgedUpTo[tag] = calls;
    this.counts.purges++;
  }

  /** A purge is rightly refused while the store is down, so purges pause from the kill until the host has noticed its return. */
  async #operate() {
    const gapMs = Math.min(1000, this.ms / 20);
    const { redis } = this.host;
    const failOver = await redis.replicate?.((await redis.ownerOf('reprise:purges')).node);
    await this.#until(0.3, () => this.#purge(), gapMs);
    await (failOver
      ? failOver()
      : redis
          .kill()
          .then(() => sleep(Math.min(5000, this.ms / 10)))
          .then(redis.restart));
    while (this.#progress < 1 && !(await admin(this.host, '/_admin/purge', { tags: ['unused'] }).catch(() => false)))
      await sleep(100);
    this.#hasRestarted = true;
    await this.#until(1, () => this.#purge(), gapMs);
  }

  run() {
    return Promise.all([
      repeat(CALLERS, () => this.#until(1, () => this.#call(), 15), CALLERS),
      this.#operate(),
      this.#until(1, async () => this.memory.push(residentMb(this.host.pids)), this.ms / 200),
    ]);
  }
}

export const soak = (name, store) => ({
  title: `Soak of the ${name}: paced streams, disconnects, purges and a ${store === 'cluster' ? 'failover' : 'Redis restart'}`,
  async run(rig, { seconds = 600 }) {
    const run = new Soak(await rig.contender(name, { store }), rig.provider, seconds);
    await run.run();
    const { counts, problems, memory } = run;
    check(
      problems.length === 0,
      `${problems.length} of ${counts.requests} went wrong: ${problems.slice(0, 3).join('; ')}`,
    );
    check(counts.hitsAfterRestart > 0, 'hits did not resume after the restart');
    const tenth = (at) => median(memory.slice((at * memory.length) / 10, ((at + 1) * memory.length) / 10));
    const tenths = Array.from({ length: 10 }, (_, at) => tenth(at));
    return {
      rows: [counts],
      // By then the memory tier has filled again after the restart.
      targets: [atMost('memory in the last tenth against the sixth', tenths[9] / tenths[5], 1.1, 'x')],
      notes: [`Resident MB in each tenth of the run: ${tenths.map(Math.round).join(', ')}`],
    };
  },
});
