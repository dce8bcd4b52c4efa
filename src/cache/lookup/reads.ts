import type { Host } from '../../host.ts';
import type { Guard } from '../../store/guard.ts';
import type { KeyQuery, Position, Slot, Store } from '../../store/store.ts';
import { type Mirror, TRUST_MS } from '../purge/mirror.ts';
import { sleep, Waiters } from '../waiting.ts';

export interface Read extends KeyQuery {
  /**
   * Gets the slot and the end of the purge log as soon as they are back, so that a large batch's
   * replies are not all held at once. It is not called if the store fails.
   */
  receive(slot: Slot, position: Position): void;
}

/** The lookups that go to the store together. */
interface Trip {
  /** Those still to be answered. */
  reads: Read[];
  openedAt: number;
  epoch: number;
  state: 'open' | 'sent' | 'answered' | 'failed';
  done: Waiters;
}

const FULL_AT = 256;
/** A waiter's last resort, should the request that sends its trip be killed. */
const TRIPS_AT_MOST = 20;

/** Sends the lookups of one turn of the event loop in one round trip, and keeps the mirror up with each reply. */
export class Reads {
  readonly #host: Host;
  readonly #store: Store;
  readonly #guard: Guard;
  readonly #mirror: Mirror;
  #latest?: Trip;
  #underWay = 0;

  constructor({ host, store, guard, mirror }: { host: Host; store: Store; guard: Guard; mirror: Mirror }) {
    this.#store = store;
    this.#host = host;
    this.#guard = guard;
    this.#mirror = mirror;
  }

  async read(reads: readonly Read[]): Promise<void> {
    const latest = this.#recent();
    const trip = latest?.state === 'open' && latest.reads.length < FULL_AT ? latest : this.#open();
    trip.reads.push(...reads);
    await this.#answered(trip);
  }

  /** Brings the mirror up to date, riding on a call that is under way if there is one. False if the store failed. */
  checkGeneration(): Promise<boolean> {
    const latest = this.#recent();
    const rides = latest?.state === 'open' || (latest?.state === 'sent' && latest.epoch === this.#mirror.epoch);
    return this.#answered(rides ? latest : this.#open());
  }

  #recent(): Trip | undefined {
    const latest = this.#latest;
    return latest && Math.abs(this.#host.now() - latest.openedAt) < TRUST_MS ? latest : undefined;
  }

  async #answered(trip: Trip): Promise<boolean> {
    await trip.done.wait(TRIPS_AT_MOST * this.#guard.timeoutMs);
    return trip.state === 'answered';
  }

  #open(): Trip {
    const host = this.#host;
    const done = new Waiters(host);
    const trip: Trip = { reads: [], openedAt: host.now(), epoch: 0, state: 'open', done };
    this.#latest = trip;
    host.waitUntil(this.#send(trip));
    return trip;
  }

  async #send(trip: Trip): Promise<void> {
    const host = this.#host;
    await (host.gatherMs && this.#underWay > 0 ? sleep(host, host.gatherMs) : host.nextTurn());
    this.#underWay++;
    trip.state = 'sent';
    trip.epoch = this.#mirror.epoch;
    while (trip.state === 'sent') {
      const rest = trip.reads.map(({ key, targets, owner }) => ({ key, targets, owner }));
      const learn = this.#mirror.expectUpdate(host.now());
      const attempt = await this.#guard.run('read', () => this.#store.read(rest, this.#mirror.position), rest.length);
      if (!attempt.ok) {
        trip.state = 'failed';
        break;
      }
      const { update, slots } = attempt.value;
      learn(update);
      const position = { log: update.log, generation: update.generation };
      const answered = trip.reads.splice(0, slots.length);
      for (const [index, read] of answered.entries()) read.receive(slots[index] as Slot, position);
      if (trip.reads.length === 0) trip.state = 'answered';
    }
    this.#underWay--;
    if (this.#latest === trip) this.#latest = undefined;
    trip.done.wake();
  }
}
