import { FIRST_LEASE_MS } from '../store/store.ts';
import { target } from '../store/targets.ts';
import type { Ask } from './ask.ts';
import type { Cache } from './cache.ts';
import type { Flight } from './flight.ts';
import type { Finding } from './tiers.ts';
import { sleep } from './waiters.ts';

/** A lease grows with its call, so a long call needs few renewals, and a dead one is never mourned long. */
const MAX_LEASE_MS = 60_000;

/** About 45 s in all, in few enough subrequests to leave room among a free Worker's 50. */
const MAX_POLLS = 30;
const pollDelay = (poll: number) => Math.min(25 * 1.3 ** poll, 3000);
/** If this many holders in a row have left no entry, the answer is probably not one that is stored. */
const MAX_HOLDERS = 2;

/** This instance's right to call the provider for a key, while other instances wait. */
export class Lease {
  readonly #cache: Cache;
  readonly #key: string;
  readonly #owner: string;
  readonly #takenAt: number;
  #renewAt: number;

  constructor(cache: Cache, key: string, owner: string) {
    this.#cache = cache;
    this.#key = key;
    this.#owner = owner;
    this.#takenAt = cache.host.now();
    this.#renewAt = this.#takenAt + FIRST_LEASE_MS / 3;
  }

  renewIfDue(): void {
    const now = this.#cache.host.now();
    if (now < this.#renewAt) return;
    const ms = Math.min(FIRST_LEASE_MS + now - this.#takenAt, MAX_LEASE_MS);
    this.#renewAt = now + ms / 2;
    this.#extend(ms);
  }

  release(): void {
    this.#extend(0);
  }

  #extend(ms: number): void {
    const { host, guard } = this.#cache;
    host.waitUntil(guard.run('read', () => host.store.extendLease(this.#key, this.#owner, ms)));
  }
}

/** One round trip: the entry, or with `leasing` the lease, which the flight then holds. */
export async function findOrLease(cache: Cache, ask: Ask, flight: Flight, leasing: boolean): Promise<Finding> {
  const { refresh } = ask.call.directives;
  const owner = leasing || (refresh && !ask.traits.stream) ? cache.newOwner() : undefined;
  const [finding = {}] = await cache.tiers.find([ask.key], ask, owner);
  if (owner && finding.leased) flight.lease = new Lease(cache, ask.key, owner);
  if (!refresh || !finding.position || !(finding.busy || cache.flights.get(ask.key)?.calling)) return finding;

  // An older call is under way, and if it ended after ours it would put its answer back. Purging the key voids it.
  const purge = await cache.purges.record([target.key(ask.key)]);
  return { ...finding, busy: undefined, position: purge.ok ? purge.value : finding.position };
}

/** Waits, for a bounded time, until another instance's lease gives way to an entry or to our own lease. */
export async function outwait(cache: Cache, ask: Ask, flight: Flight, first: Finding): Promise<Finding> {
  const holders = new Set<string>();
  let finding = first;
  for (let poll = 0; finding.busy && poll < MAX_POLLS; poll++) {
    if (holders.add(finding.busy).size > MAX_HOLDERS) break;
    await sleep(cache.host, pollDelay(poll));
    finding = await findOrLease(cache, ask, flight, true);
  }
  return finding;
}
