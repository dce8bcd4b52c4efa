import type { Host } from '../host.ts';
import type { Guard } from '../store/guard.ts';
import type { Lookup, Position, Slot } from '../store/store.ts';
import { type Mirror, TRUST_MS } from './mirror.ts';
import { sleep, Waiters } from './waiters.ts';

export interface Read extends Lookup {
  /**
   * Gets the slot and the head of the purge log as soon as their part of the batch is back, so that a large batch's
   * replies are not all held at once. It is not called if the store fails.
   */
  receive(slot: Slot, position: Position): void;
}

interface Batch {
  /** Those still to be answered. */
  reads: Read[];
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
  #underWay = 0;

  constructor(host: Host, guard: Guard, mirror: Mirror) {
    this.#host = host;
    this.#guard = guard;
    this.#mirror = mirror;
  }

  async read(reads: readonly Read[]): Promise<void> {
    const latest = this.#recent();
    const batch = latest?.state === 'open' && latest.reads.length < FULL_AT ? latest : this.#open();
    batch.reads.push(...reads);
    await this.#answered(batch);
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
    const batch: Batch = { reads: [], openedAt: host.now(), epoch: 0, state: 'open', done };
    this.#latest = batch;
    host.waitUntil(this.#send(batch));
    return batch;
  }

  async #send(batch: Batch): Promise<void> {
    const host = this.#host;
    await (host.gatherMs && this.#underWay > 0 ? sleep(host, host.gatherMs) : host.nextTurn());
    this.#underWay++;
    batch.state = 'sent';
    batch.epoch = this.#mirror.epoch;
    while (batch.state === 'sent') {
      const rest = batch.reads.map(({ key, targets, owner }) => ({ key, targets, owner }));
      const ticket = this.#mirror.ticket(host.now());
      const attempt = await this.#guard.run('read', () => host.store.read(rest, ticket.known), rest.length);
      if (!attempt.ok) {
        batch.state = 'failed';
        break;
      }
      const { news, slots } = attempt.value;
      this.#mirror.learn(news, ticket);
      const position = { log: news.log, generation: news.generation };
      const answered = batch.reads.splice(0, slots.length);
      for (const [index, read] of answered.entries()) read.receive(slots[index] as Slot, position);
      if (batch.reads.length === 0) batch.state = 'answered';
    }
    this.#underWay--;
    if (this.#latest === batch) this.#latest = undefined;
    batch.done.wake();
  }
}
