import type { Call } from '../call.ts';
import type { CacheEvent } from '../events.ts';
import { CALLER_LEFT } from '../fault.ts';
import { MAX_LABEL_LENGTH } from '../limits.ts';
import type { Counts } from '../store/ledger.ts';
import { Histogram } from './histogram.ts';
import { Meter } from './meter.ts';
import { usageOfRepeat } from './prices.ts';
import { OTHER_MODELS, type SystemCounts } from './rows.ts';

export class ModelTally {
  memory = 0;
  store = 0;
  flight = 0;
  miss = 0;
  partial = 0;
  stored = 0;
  cut = 0;
  /** The provider took this name for a model. */
  accepted = false;
  readonly errors: Counts = {};
  readonly bypassed: Counts = {};
  readonly notStored: Counts = {};
  readonly saved = new Meter();
  readonly billed = new Meter();
}

/** What one instance has counted in the last few seconds. It runs on the request path, so it only adds numbers. */
export class Tally {
  readonly providers = new Map<string, Map<string, ModelTally>>();
  readonly latency = { hit: new Histogram(), provider: new Histogram(), store: new Histogram() };
  readonly system: Partial<SystemCounts> = {};
  /** Purge targets that this instance had not met lately. */
  readonly names: string[] = [];
  /** How many objects it holds whose number is up to callers. */
  size = 0;

  request(event: Extract<CacheEvent, { type: 'request' }>): void {
    const model = this.#model(event);
    if (event.status === 200) model.accepted = true;
    if (event.ending === 'cut') model.cut++;
    if (event.status >= 400 && event.status !== CALLER_LEFT) countReason(model.errors, String(event.status));
    // Neither a remembered 404 nor a stream that broke off is an answer from the cache.
    switch (event.cache === 'HIT' && (event.status !== 200 || event.ending === 'cut') ? 'MISS' : event.cache) {
      case 'HIT':
        if (event.detail === 'memory') model.memory++;
        else if (event.detail === 'store') model.store++;
        else model.flight++;
        // A joined call waits for the provider, which says nothing of how fast the cache is.
        if (event.detail !== 'flight') this.latency.hit.observe(event.ms);
        break;
      case 'MISS':
        model.miss++;
        break;
      case 'PARTIAL':
        model.partial++;
        break;
      case 'BYPASS':
        countReason(model.bypassed, event.detail ?? 'refused');
    }
  }

  saved(event: Extract<CacheEvent, { type: 'saved' }>): void {
    const model = this.#model(event);
    model.accepted = true;
    const { usage, ms } = event.cost;
    if (model.saved.add(usage && usageOfRepeat(event.call, usage), ms)) this.size++;
  }

  providerCall(event: Extract<CacheEvent, { type: 'provider-call' }>): void {
    const model = this.#model(event);
    this.latency.provider.observe(event.cost.ms);
    if (event.notStored || event.status !== 200) countReason(model.notStored, event.notStored ?? 'error-status');
    else model.stored++;
    // Providers do not charge for an error status. They may for a call that was given up.
    if (event.status !== 200 && event.notStored !== 'cancelled') return;
    model.accepted ||= event.status === 200;
    if (model.billed.add(event.cost.usage, event.cost.ms)) this.size++;
  }

  unwritten(event: Extract<CacheEvent, { type: 'unwritten' }>): void {
    countReason(this.#model(event).notStored, event.reason);
  }

  count(name: keyof SystemCounts, amount = 1): void {
    this.system[name] = (this.system[name] ?? 0) + amount;
  }

  #model({ call, model }: { call: Call; model: string }): ModelTally {
    const provider = call.provider.name;
    let models = this.providers.get(provider);
    if (!models) {
      models = new Map();
      this.providers.set(provider, models);
    }
    const name = model.length > MAX_LABEL_LENGTH ? OTHER_MODELS : model;
    let tally = models.get(name);
    if (!tally) {
      tally = new ModelTally();
      models.set(name, tally);
      this.size++;
    }
    return tally;
  }
}

function countReason(reasons: Counts, reason: string): void {
  reasons[reason] = (reasons[reason] ?? 0) + 1;
}
