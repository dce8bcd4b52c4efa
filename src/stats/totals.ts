import { addCounts, type Counts, type Rows } from '../store/ledger.ts';
import { type Latency, toLatency } from './histogram.ts';
import {
  latencyRow,
  modelOfRow,
  NO_SYSTEM_COUNTS,
  periodAt,
  type Ring,
  ringRow,
  SYSTEM_ROW,
  type SystemCounts,
} from './rows.ts';

/** What some answers cost. A figure is null if it is known for none of them, and leaves out those that lack it. */
export interface Amount {
  answers: number;
  usd: number | null;
  inputTokens: number | null;
  outputTokens: number | null;
  /** The provider's time. */
  seconds: number;
  /** Answers that are not in `usd`, for want of a price or of usage. */
  unpriced: number;
  /** Answers that are not in the tokens. */
  withoutUsage: number;
}

export interface Traffic {
  requests: number;
  hits: number;
  hitsByTier: { memory: number; store: number; flight: number };
  misses: number;
  partial: number;
  bypasses: number;
  /** Hits, of the requests that could have been one. */
  hitRate: number | null;
  stored: number;
  /** Replies that ended short of their end, whatever their status line said. */
  cut: number;
  /** Replies with a status of 400 or more, whoever gave it. None is a hit. */
  errors: number;
  errorsByStatus: Counts;
  bypassReasons: Counts;
  notStoredReasons: Counts;
  saved: Amount;
  billed: Amount;
}

export interface ModelTraffic extends Traffic {
  provider: string;
  model: string;
}

export interface Totals {
  totals: Traffic;
  /** Busiest first. */
  models: ModelTraffic[];
  latency: Record<'hit' | 'provider' | 'store', Latency>;
  counters: SystemCounts;
}

export interface Period extends Pick<Traffic, 'hits' | 'misses' | 'partial' | 'bypasses' | 'stored' | 'hitRate'> {
  start: string;
  savedUsd: number | null;
  billedUsd: number | null;
  savedSeconds: number;
}

export const sum = (numbers: number[]) => numbers.reduce((total, number) => total + number, 0);

function under(prefix: string, counts: Counts): Counts {
  const entries = Object.entries(counts).filter(([name]) => name.startsWith(`${prefix}:`));
  return Object.fromEntries(entries.map(([name, count]) => [name.slice(prefix.length + 1), count]));
}

function toAmount({ answers = 0, metered = 0, priced = 0, usd = 0, input = 0, output = 0, ms = 0 }: Counts): Amount {
  const ifKnown = (known: number, figure: number) => (known === 0 && answers > 0 ? null : figure);
  return {
    answers,
    usd: ifKnown(priced, usd),
    inputTokens: ifKnown(metered, input),
    outputTokens: ifKnown(metered, output),
    seconds: ms / 1000,
    unpriced: answers - priced,
    withoutUsage: answers - metered,
  };
}

function toTraffic(counts: Counts): Traffic {
  const { miss: misses = 0, partial = 0, stored = 0, cut = 0 } = counts;
  const { memory = 0, store = 0, flight = 0 } = under('hit', counts);
  const bypassReasons = under('bypass', counts);
  const [errorsByStatus, notStoredReasons] = [under('error', counts), under('unstored', counts)];
  // These were counted as stored when their calls ended.
  const unwritten = (notStoredReasons.purged ?? 0) + (notStoredReasons['write-failed'] ?? 0);
  const hits = memory + store + flight;
  const bypasses = sum(Object.values(bypassReasons));
  const keyed = hits + misses + partial;
  return {
    requests: keyed + bypasses,
    hits,
    hitsByTier: { memory, store, flight },
    misses,
    partial,
    bypasses,
    hitRate: keyed > 0 ? hits / keyed : null,
    stored: Math.max(0, stored - unwritten),
    cut,
    errors: sum(Object.values(errorsByStatus)),
    errorsByStatus,
    bypassReasons,
    notStoredReasons,
    saved: toAmount(under('saved', counts)),
    billed: toAmount(under('billed', counts)),
  };
}

export function toTotals(rows: Rows): Totals {
  const all: Counts = {};
  const models: ModelTraffic[] = [];
  for (const [row, counts] of rows) {
    const named = modelOfRow(row);
    if (!named) continue;
    addCounts(all, counts);
    models.push({ provider: named[0], model: named[1], ...toTraffic(counts) });
  }
  const latency = (kind: string) => toLatency(rows.get(latencyRow(kind)));
  return {
    totals: toTraffic(all),
    models: models.sort((a, b) => b.requests - a.requests || (a.provider + a.model < b.provider + b.model ? -1 : 1)),
    latency: { hit: latency('hit'), provider: latency('provider'), store: latency('store') },
    counters: { ...NO_SYSTEM_COUNTS, ...rows.get(SYSTEM_ROW) },
  };
}

/** The periods that had traffic, oldest first. */
export function toHistory(rows: Rows, ring: Ring, now: number): Period[] {
  const history: Period[] = [];
  const current = periodAt(ring, now);
  for (let period = current - ring.slots + 1; period <= current; period++) {
    const counts = rows.get(ringRow(ring, period));
    if (counts?.period !== period) continue;
    const { hits, misses, partial, bypasses, stored, hitRate, saved, billed } = toTraffic(counts);
    const start = new Date(period * ring.stepMs).toISOString();
    const amounts = { savedUsd: saved.usd, billedUsd: billed.usd, savedSeconds: saved.seconds };
    history.push({ start, hits, misses, partial, bypasses, stored, hitRate, ...amounts });
  }
  return history;
}
