import type { Usage } from './apis/api.ts';
import type { Call } from './call.ts';
import type { BypassReason, NotStoredReason } from './reasons.ts';

export type CacheStatus = 'HIT' | 'MISS' | 'BYPASS' | 'PARTIAL';
/** Where a hit came from. `flight` is a call that was already under way. */
export type Tier = 'memory' | 'store' | 'flight';

/** What one provider call took. An entry keeps it, so a hit knows its saving without reading the body. */
export interface Cost {
  usage?: Usage;
  ms: number;
}

/** What the core tells counters and logs. Only `miss` carries anything a caller sent, besides the model name. */
export type CacheEvent =
  /** A proxied request has its status line. `ms` runs to that moment. */
  | {
      type: 'request';
      provider: string;
      api: string;
      model: string;
      method: string;
      member?: string;
      status: number;
      cache: CacheStatus;
      detail?: Tier | BypassReason;
      ms: number;
    }
  /** A provider call for a keyed request has ended, well or badly. */
  | { type: 'provider-call'; provider: string; model: string; status: number; cost: Cost; notStored?: NotStoredReason }
  /** A caller got an answer, or part of one, that it would otherwise have paid for. */
  | { type: 'saved'; provider: string; model: string; cost: Cost }
  /** A keyed request found nothing, and its provider call has ended. `stored`: with an answer that is kept. */
  | { type: 'miss'; call: Call; key: string; model: string; bytes: Uint8Array; cost: Cost; stored: boolean }
  | { type: 'store-call'; ms: number; failed: boolean }
  | { type: 'write-skipped'; entries: number }
  | { type: 'eviction' }
  | { type: 'damaged-entry' }
  | { type: 'late-write' }
  | { type: 'purge'; targets: number; failed: boolean }
  | { type: 'subscription'; subscribed: boolean };

export type Report = (event: CacheEvent) => void;
