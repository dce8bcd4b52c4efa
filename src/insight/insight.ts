import { type Cache, createCache } from '../cache/cache.ts';
import type { Config } from '../config/config.ts';
import type { Report } from '../events.ts';
import type { Host } from '../host.ts';
import type { StoreHealth } from '../store/guard.ts';
import { type Ledger, post, type Rows } from '../store/ledger.ts';
import { VERSION } from '../version.ts';
import { type Advice, advise } from './advisor/advise.ts';
import type { ConfigFile } from './advisor/fix.ts';
import { currentSamples } from './advisor/sample.ts';
import { toMetrics } from './metrics.ts';
import { LEDGER_EXTRA_MS, Recorder } from './recorder.ts';
import { HOURS, RECENT } from './rows.ts';
import { type Period, type Totals, toHistory, toTotals } from './totals.ts';

export interface Stats extends Totals {
  version: string;
  time: string;
  /** False while the store is failing. `notice` then says what the figures hold. */
  complete: boolean;
  notice?: string;
  /** As the answering instance sees it. */
  store: StoreHealth & { kind: string };
  /** By the hour, for 30 days. */
  history: Period[];
  /** By ten seconds, for 15 minutes. */
  recent: Period[];
  advisor: Advice;
}

export interface InsightOptions {
  ledger: Ledger;
  /** Where this host's users write their settings. */
  configFile: ConfigFile;
  /** Another listener for the cache's events. */
  alsoReport?: Report;
}

/** A cache, and what it has to say about itself. */
export class Insight {
  readonly cache: Cache;
  readonly recorder: Recorder;
  readonly #options: InsightOptions;
  #lastRead: Rows = new Map();

  constructor(config: Config, host: Host, options: InsightOptions) {
    const { ledger, alsoReport } = options;
    this.#options = options;
    this.cache = createCache(config, host, (event) => {
      this.recorder.report(event);
      alsoReport?.(event);
    });
    this.recorder = new Recorder(this.cache, ledger);
  }

  /** Only what the ledger holds: Prometheus would take a figure that later fell for a restart, and count it twice. */
  async metrics(): Promise<string> {
    const flushed = await this.recorder.flush('insist');
    const rows = await this.#readRows();
    const instance = { store: this.cache.guard.health, storeErrors: this.recorder.storeErrors };
    return toMetrics({ ...instance, complete: flushed && rows !== undefined }, rows && toTotals(rows));
  }

  async stats(): Promise<Stats> {
    const { config, host, guard } = this.cache;
    const flushed = await this.recorder.flush('insist');
    const [read, lines] = await Promise.all([this.#readRows(), this.#read((ledger) => ledger.samples())]);
    const complete = flushed && read !== undefined && lines !== undefined;
    const rows = flushed ? this.#lastRead : this.#withUnsent();
    const now = host.now();
    const history = toHistory(rows, HOURS, now);
    const samples = await currentSamples(this.cache, lines ?? []);
    return {
      version: VERSION,
      time: new Date(now).toISOString(),
      complete,
      notice: complete ? undefined : INCOMPLETE,
      store: { kind: config.store.kind, ...guard.health },
      ...toTotals(rows),
      history,
      recent: toHistory(rows, RECENT, now),
      advisor: advise(samples, history, config, this.#options.configFile),
    };
  }

  async #readRows(): Promise<Rows | undefined> {
    const rows = await this.#read((ledger) => ledger.rows());
    this.#lastRead = rows ?? this.#lastRead;
    return rows;
  }

  async #read<T>(operation: (ledger: Ledger) => Promise<T>): Promise<T | undefined> {
    const attempt = await this.cache.guard.run('insist', () => operation(this.#options.ledger), LEDGER_EXTRA_MS);
    return attempt.ok ? attempt.value : undefined;
  }

  #withUnsent(): Rows {
    const rows = structuredClone(this.#lastRead);
    for (const posting of this.recorder.outbox.postings) post(rows, posting);
    return rows;
  }
}

const INCOMPLETE =
  'The store is failing, so these figures are what this instance last read plus its own unsent counts. ' +
  'Each instance sends its counts when the store is back.';
