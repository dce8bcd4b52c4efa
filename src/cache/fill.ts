import { service } from '../apis/service.ts';
import type { Verdict } from '../apis/verdict.ts';
import type { Bytes } from '../bytes.ts';
import type { Cost } from '../events.ts';
import type { Entry, EntryHeader } from '../store/entry.ts';
import type { Stamp } from '../store/stamp.ts';
import { forward, type ProviderReply } from '../upstream/forward.ts';
import { replayedHeaders } from '../upstream/reply-headers.ts';
import type { Ask } from './ask.ts';
import type { Cache } from './cache.ts';
import type { Flight } from './flight.ts';
import { cacheMiss } from './outcome.ts';
import type { Head } from './storable.ts';
import type { Finding } from './tiers.ts';

const NOT_FOUND_TTL_MS = 10_000;
/** Each TTL is cut by up to this share, so that a batch does not expire at once. */
const JITTER = 0.1;

/** One provider call on behalf of a flight: from its stamp to its entry. */
export class Fill {
  readonly cache: Cache;
  readonly ask: Ask;
  readonly flight: Flight;
  /** Absent if the store could not be read, and then nothing is stored. */
  readonly stamp?: Stamp;
  readonly #finding: Finding;
  /** Only for a stream: any other call runs on when its caller leaves. */
  readonly #abort?: AbortController;
  readonly #startedAt: number;

  constructor(cache: Cache, ask: Ask, flight: Flight, finding: Finding) {
    if (ask.call.directives.onlyIfCached) throw cacheMiss();
    this.cache = cache;
    this.ask = ask;
    this.flight = flight;
    this.#finding = finding;
    this.#startedAt = cache.host.now();

    // The generation was read before the provider is called, so any later purge kills what comes of this call.
    const { position } = finding;
    const { targets } = ask;
    const stamp = position && { log: position.log, generation: position.generation, targets };
    this.stamp = stamp;
    flight.calling = stamp
      ? { proof: { stamp, since: stamp.generation, checked: targets } }
      : { targets, mirrorVersion: cache.mirror.version };
    flight.pulse.changed();
    if (!ask.traits.stream) return;
    const abort = new AbortController();
    this.#abort = abort;
    flight.whenDeserted().then(() => {
      abort.abort();
      flight.pulse.changed();
    });
  }

  get isCancelled(): boolean {
    return this.#abort?.signal.aborted ?? false;
  }

  async send(body: Bytes): Promise<ProviderReply> {
    const { call } = this.ask;
    try {
      return await forward(this.cache.host, call, call.method === 'GET' ? null : body, this.#abort?.signal);
    } catch (error) {
      this.account(502, { notStored: this.isCancelled ? 'cancelled' : 'unreachable' });
      throw error;
    }
  }

  /** Reports the end of the provider call. */
  account(status: number, { usage, notStored }: Verdict): Cost {
    const { host, report } = this.cache;
    const cost = { usage, ms: host.now() - this.#startedAt };
    const provider = this.ask.call.provider.name;
    const { model } = this.ask.traits;
    notStored ??= this.stamp && !this.#finding.foreign ? undefined : 'store-unavailable';
    report({ type: 'provider-call', provider, model, status, cost, notStored });
    const { call, key, bytes } = this.ask;
    report({ type: 'miss', call, key, model, bytes, cost, stored: status === 200 && !notStored });
    if (usage || !notStored) {
      for (let count = this.flight.streamFollowers; count > 0; count--)
        report({ type: 'saved', provider, model, cost });
    }
    return cost;
  }

  header(key: string, status: number, headers: Record<string, string>, cost: Cost): EntryHeader {
    const { directives, provider } = this.ask.call;
    const createdAt = this.cache.host.now();
    const ttlMs = Math.min(directives.ttlMs ?? provider.ttlMs, this.cache.config.maxTtlMs);
    const lifeMs = status === 404 ? Math.min(NOT_FOUND_TTL_MS, ttlMs) : ttlMs * (1 - JITTER * Math.random());
    return { key, status, headers, createdAt, expiresAt: createdAt + Math.ceil(lifeMs), cost };
  }

  /** Ends the flight. A complete and useful answer goes to its followers and is stored. */
  conclude(head: Head, verdict: Verdict, body?: Bytes): void {
    const { ask, flight, stamp } = this;
    const cost = this.account(head.status, verdict);
    if (verdict.notStored || !body) {
      flight.settle({ kind: 'nothing' });
      flight.end();
      return;
    }
    const header = this.header(ask.key, head.status, replayedHeaders(head.headers, ask.api === service), cost);
    flight.settle({ kind: 'answered', answer: { header, body } });
    const entries = stamp && !this.#finding.foreign ? [{ stamp, header, body }] : [];
    this.store(entries, this.#finding.outdated ? [ask.key] : []);
  }

  /** The flight stays joinable until the store has the entries, so that no request falls in between. */
  store(entries: Entry[], replaced: string[]): void {
    const { flight, ask } = this;
    const stored = this.cache.tiers.keep(entries, replaced).then((done) => {
      // An entry takes the place of its key's lease.
      if (done && entries[0]?.header.key === ask.key) flight.lease = undefined;
      flight.end();
    });
    this.cache.host.waitUntil(stored);
  }
}
