import type { Host } from '../host.ts';
import type { Guard } from '../store/guard.ts';
import type { Lookup, Position, Slot } from '../store/store.ts';
import { type Mirror, TRUST_MS } from './mirror.ts';
import { Waiters } from './waiters.ts';

/** A slot, and the head of the purge log when it was read. */
export interface Sighting {
  slot: Slot;
  position: Position;
}

interface Batch {
  lookups: Lookup[];
  sightings: Sighting[];
  openedAt: number;
  epoch: number;
  state: 'open' | 'sent' | 'answered' | 'failed';
  done: Waiters;
}

const FULL_AT = 256;
/** A waiter's last resort, should the request that sends its batch be killed. */
const TRIPS_AT_MOST = 20;

/** Sends the lookups of one turn of the event loop in one round trip, and keeps the mirror up with each reply. */
export class Reads {
  readonly #host: Host;
  readonly #guard: Guard;
  readonly #mirror: Mirror;
  #latest?: Batch;

  constructor(host: Host, guard: Guard, mirror: Mirror) {
    this.#host = host;
    this.#guard = guard;
    this.#mirror = mirror;
  }

  /** Shorter than `lookups` if the store failed. */
  async read(lookups: readonly Lookup[]): Promise<Sighting[]> {
    const latest = this.#recent();
    const batch = latest?.state === 'open' && latest.lookups.length < FULL_AT ? latest : this.#open();
    const first = batch.lookups.length;
    batch.lookups.push(...lookups);
    await this.#answered(batch);
    return batch.sightings.slice(first, first + lookups.length);
  }

  /** Brings the mirror up to date, riding on a call that is under way if there is one. False if the store failed. */
  checkGeneration(): Promise<boolean> {
    const latest = this.#recent();
    const rides = latest?.state === 'open' || (latest?.state === 'sent' && latest.epoch === this.#mirror.epoch);
    return this.#answered(rides ? latest : this.#open());
  }

  #recent(): Batch | undefined {
    const latest = this.#latest;
    return latest && Math.abs(this.#host.now() - latest.openedAt) < TRUST_MS ? latest : undefined;
  }

  async #answered(batch: Batch): Promise<boolean> {
    await batch.done.wait(TRIPS_AT_MOST * this.#guard.timeoutMs);
    return batch.state === 'answered';
  }

  #open(): Batch {
    const host = this.#host;
    const done = new Waiters(host);
    const batch: Batch = { lookups: [], sightings: [], openedAt: host.now(), epoch: 0, state: 'open', done };
    this.#latest = batch;
    host.waitUntil(this.#send(batch));
    return batch;
  }

  async #send(batch: Batch): Promise<void> {
    const host = this.#host;
    await host.nextTurn();
    batch.state = 'sent';
    batch.epoch = this.#mirror.epoch;
    while (batch.state === 'sent') {
      const rest = batch.lookups.slice(batch.sightings.length);
      const ticket = this.#mirror.ticket(host.now());
      const attempt = await this.#guard.run('read', () => host.store.read(rest, ticket.known), rest.length);
      if (!attempt.ok) {
        batch.state = 'failed';
        break;
      }
      const { news, slots } = attempt.value;
      this.#mirror.learn(news, ticket);
      const position = { log: news.log, generation: news.generation };
      for (const slot of slots) batch.sightings.push({ slot, position });
      if (slots.length >= rest.length) batch.state = 'answered';
    }
    if (this.#latest === batch) this.#latest = undefined;
    batch.done.wake();
  }
}
