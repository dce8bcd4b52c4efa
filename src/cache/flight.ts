import type { Tier } from '../events.ts';
import type { Host } from '../host.ts';
import type { Entry } from '../store/entry.ts';
import type { Claim } from './buffers.ts';
import type { Lease } from './lease.ts';
import type { Proof } from './mirror.ts';
import { BEAT_MS, Pulse } from './pulse.ts';
import type { Spool } from './spool.ts';
import type { Kept } from './tiers.ts';

/** What a leader has for its followers. It is plain data, since requests on workerd can share nothing else. */
export type FlightResult =
  | { kind: 'found'; kept: Kept; tier: Tier }
  | { kind: 'answered'; answer: Pick<Entry, 'header' | 'body'> }
  | { kind: 'streaming'; headers: Record<string, string>; spool: Spool }
  /** Each follower must see to itself. */
  | { kind: 'nothing' };

/** How a request comes to lead. */
export interface Standing {
  /** Others may follow this request, here or through a lease. */
  shared: boolean;
  /** The store has just failed this request, which should not wait for it twice. */
  storeFailed: boolean;
}

/** A provider that has sent nothing for this many beats may be stuck, so followers stop waiting on it. */
const SILENT_BEATS_TO_RELEASE = 5 * 60;

/** One request's work for a key, which identical requests on this instance can follow. */
export class Flight {
  readonly pulse: Pulse;
  readonly startedAt: number;
  /** Set as the provider is called. It has no proof if the store could not be read. */
  calling?: { proof: Proof } | { proof?: undefined; targets: readonly string[]; mirrorVersion: string };
  result?: FlightResult;
  lease?: Lease;
  claim?: Claim;
  /** How many followers have read the stream. */
  streamFollowers = 0;

  readonly #host: Host;
  readonly #unlist: () => void;
  readonly #ended: () => void;
  #stopBeating: () => void;
  #silentBeats = 0;
  #audience = 0;
  #deserted?: PromiseWithResolvers<void>;

  /** @param unlist makes sure that no new request finds this flight. */
  constructor(host: Host, unlist: () => void) {
    this.#host = host;
    this.#unlist = unlist;
    this.pulse = new Pulse(host);
    this.startedAt = host.now();
    const { promise, resolve } = Promise.withResolvers<void>();
    this.#ended = resolve;
    host.waitUntil(promise);
    this.#stopBeating = host.after(BEAT_MS, () => this.#beat());
  }

  settle(result: FlightResult): void {
    this.result = result;
    if (result.kind === 'nothing') this.#unlist();
    this.pulse.changed();
  }

  /** No more followers. Those it has carry on. */
  close(): void {
    this.#unlist();
  }

  /** Only the leader calls this, once its work is done, writing included. */
  end(): void {
    this.#stopBeating();
    this.#unlist();
    if (!this.result) this.settle({ kind: 'nothing' });
    this.lease?.release();
    this.lease = undefined;
    this.claim?.release();
    this.#ended();
  }

  heardFromProvider(): void {
    this.#silentBeats = 0;
  }

  /** Counts a reader of a stream until it disconnects or calls the result. When the last leaves, someone pressed stop. */
  attend(signal: AbortSignal): () => void {
    let present = true;
    this.#audience++;
    this.#deserted ??= Promise.withResolvers();
    const leave = () => {
      if (!present) return;
      present = false;
      if (--this.#audience > 0) return;
      this.#unlist();
      this.#deserted?.resolve();
    };
    if (signal.aborted) leave();
    else signal.addEventListener('abort', leave, { once: true });
    return leave;
  }

  /** For the leader, which attends first. It stops the provider call, as only it may touch its own I/O. */
  async whenDeserted(): Promise<void> {
    await this.#deserted?.promise;
  }

  #beat(): void {
    this.pulse.beat();
    this.#silentBeats++;
    if (this.#silentBeats === SILENT_BEATS_TO_RELEASE) {
      this.#unlist();
      if (!this.result) this.settle({ kind: 'nothing' });
    }
    if (this.#silentBeats < SILENT_BEATS_TO_RELEASE) this.lease?.renewIfDue();
    this.#stopBeating = this.#host.after(BEAT_MS, () => this.#beat());
  }
}

/** The flights of this instance that can still be joined. */
export class Flights {
  readonly #host: Host;
  readonly #byKey = new Map<string, Flight>();

  constructor(host: Host) {
    this.#host = host;
  }

  get(key: string): Flight | undefined {
    return this.#byKey.get(key);
  }

  open(key: string, joinable: boolean): Flight {
    // By identity: a flight that was replaced must not remove its successor.
    const flight: Flight = new Flight(this.#host, () => this.#byKey.get(key) === flight && this.#byKey.delete(key));
    if (joinable) this.#byKey.set(key, flight);
    return flight;
  }
}
