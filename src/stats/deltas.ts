import type { Usage } from '../apis/api.ts';
import type { Config, Provider } from '../config/config.ts';
import { addCounts, type CounterDelta, type Counts } from '../store/ledger.ts';
import type { Meter } from './meter.ts';
import { nameDelta } from './names.ts';
import type { Prices } from './prices.ts';
import { HOURS, latencyRow, modelRow, OTHER_MODELS, periodAt, RECENT, ringRow, SYSTEM_ROW } from './rows.ts';
import type { ModelTally, Tally } from './tally.ts';

/**
 * How many models of each standing get a row, in the whole deployment. A name with no listed price gets one only
 * once the provider has accepted it, and never in the place of a listed one.
 */
export const MODEL_ROWS = { listed: 150, accepted: 100, unproven: 0 };

/** Prices a tally, and says what to add to which row. */
export function toDeltas(tally: Tally, { providers }: Config, prices: Prices, time: number): CounterDelta[] {
  const deltas: CounterDelta[] = [];
  const history: Counts = {};
  for (const [name, models] of tally.providers) {
    const provider = providers.get(name) as Provider;
    for (const [model, counted] of models) {
      const counts = modelCounts(counted, (usage) => prices.of(provider, model, usage, time));
      const quota = prices.lists(provider, model, time) ? 'listed' : counted.accepted ? 'accepted' : 'unproven';
      const place = { quota, limit: MODEL_ROWS[quota], otherwise: modelRow(name, OTHER_MODELS) };
      const isCallersText = model !== '' && model !== OTHER_MODELS;
      deltas.push({ row: modelRow(name, model), counts, place: isCallersText ? place : undefined });
      addCounts(history, counts);
    }
  }
  for (const ring of [HOURS, RECENT]) {
    const period = periodAt(ring, time);
    deltas.push({ row: ringRow(ring, period), counts: history, period });
  }
  for (const [kind, { counts }] of Object.entries(tally.latency)) deltas.push({ row: latencyRow(kind), counts });
  deltas.push(...tally.names.map(nameDelta));
  deltas.push({ row: SYSTEM_ROW, counts: tally.system });
  return deltas
    .map((delta) => ({ ...delta, counts: withoutZeros(delta.counts) }))
    .filter(({ counts }) => Object.keys(counts).length > 0);
}

type PriceOf = (usage: Usage) => number | undefined;

function modelCounts(model: ModelTally, priceOf: PriceOf): Counts {
  const { memory, store, flight, miss, partial, stored, cut } = model;
  return {
    miss,
    partial,
    stored,
    cut,
    ...prefixed('hit', { memory, store, flight }),
    ...prefixed('error', model.errors),
    ...prefixed('bypass', model.bypassed),
    ...prefixed('unstored', model.notStored),
    ...prefixed('saved', meterCounts(model.saved, priceOf)),
    ...prefixed('billed', meterCounts(model.billed, priceOf)),
  };
}

function meterCounts(meter: Meter, priceOf: PriceOf): Counts {
  const counts = { answers: meter.answers, ms: meter.ms };
  for (const { each, times, input, output } of meter.lots()) {
    addCounts(counts, { metered: times, input, output });
    const price = priceOf(each);
    if (price !== undefined) addCounts(counts, { priced: times, usd: price * times });
  }
  return counts;
}

const prefixed = (prefix: string, counts: Counts): Counts =>
  Object.fromEntries(Object.entries(counts).map(([name, count]) => [`${prefix}:${name}`, count]));

/** Usage is the provider's word. One absurd figure must not turn a total into infinity for good. */
const withoutZeros = (counts: Counts): Counts =>
  Object.fromEntries(Object.entries(counts).filter(([, count]) => count > 0 && count <= Number.MAX_SAFE_INTEGER));
