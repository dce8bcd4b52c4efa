import type { Guard } from '../../store/guard.ts';
import { FIRST_LEASE_MS, type Store } from '../../store/store.ts';
import type { Found } from '../lookup/lookup.ts';
import type { KeyedCall } from '../policy.ts';
import type { Flight } from './flight.ts';
import { holderFrom, type PatienceParts, patienceWith } from './patience.ts';

/** A lease grows with its call: a long call needs few renewals, and a killed one holds others up no longer than it ran. */
const MAX_LEASE_MS = 60_000;
/** Where each renewal is billed, one covers most calls. */
const METERED_LEASE_MS = 25_000;
/** Under 30 polls in 45 s, which leaves room among a free Worker's 50 subrequests. */
const pollDelay = (poll: number) => Math.min(25 * 1.35 ** poll, 3000);

interface Parts extends PatienceParts {
  store: Store;
  guard: Guard;
  /** A token that no other request has. */
  newOwner(): string;
}

/** This instance's right to call the provider for a key, while other instances wait. */
export class Lease implements Disposable {
  readonly #parts: Parts;
  readonly #call: KeyedCall;
  readonly #owner?: string;
  #isHeld = false;
  #takenAt = 0;
  #renewAt = 0;

  constructor(parts: Parts, call: KeyedCall) {
    this.#parts = parts;
    this.#call = call;
    // A stream takes no lease: waiting on another instance would cost it its first token.
    if (call.traits.stream || call.directives.onlyIfCached) return;
    this.#owner = holderFrom(parts.newOwner(), parts.host);
  }

  /** One round trip: the entry, or else the lease if it is free. */
  async find(): Promise<Found> {
    const found = await this.#parts.lookup.find(this.#call.key, this.#call, this.#owner);
    this.#isHeld = found.leased === true;
    this.#takenAt = this.#parts.host.now();
    this.#renewAt = this.#takenAt + FIRST_LEASE_MS / (this.#parts.store.isMetered ? 2 : 3);
    return found;
  }

  mayWaitFor(holder: string): boolean {
    return this.#owner !== undefined && patienceWith(this.#parts, this.#call, holder) > 0;
  }

  /** Waits for the call of one holder, and never for that of the next. */
  async outwait(first: Found & { busy: string }, flight: Flight): Promise<Found> {
    const { host } = this.#parts;
    const deadline = host.now() + patienceWith(this.#parts, this.#call, first.busy);
    let found: Found = first;
    for (let poll = 0; found.busy === first.busy && host.now() < deadline; poll++) {
      const delay = Math.min(pollDelay(poll), deadline - host.now());
      if (await flight.heartbeat.until(() => flight.someoneLeft, delay)) {
        // The retry may come to any instance, and must not wait for that call again.
        this.#extend(first.busy, 0);
        break;
      }
      found = await this.find();
    }
    return found;
  }

  get isHeld(): boolean {
    return this.#isHeld;
  }

  /** The key's entry has been written, and has taken the lease's place. */
  replaced(): void {
    this.#isHeld = false;
  }

  renewIfDue(): void {
    const now = this.#parts.host.now();
    if (!this.#isHeld || now < this.#renewAt) return;
    const least = this.#parts.store.isMetered ? METERED_LEASE_MS : 0;
    const ms = Math.min(Math.max(least, FIRST_LEASE_MS + now - this.#takenAt), MAX_LEASE_MS);
    this.#renewAt = now + Math.max(ms / 2, ms - FIRST_LEASE_MS);
    this.#extend(this.#owner as string, ms);
  }

  release(): void {
    if (this.#isHeld) this.#extend(this.#owner as string, 0);
    this.#isHeld = false;
  }

  [Symbol.dispose](): void {
    this.release();
  }

  #extend(owner: string, ms: number): void {
    const { host, store, guard } = this.#parts;
    host.waitUntil(guard.run('upkeep', () => store.extendLease(this.#call.key, owner, ms)));
  }
}
