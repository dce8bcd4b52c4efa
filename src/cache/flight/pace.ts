import { LRUCache } from 'lru-cache';
import type { KeyedCall } from '../policy.ts';

const MIN_CALLS = 16;
const KEPT_CALLS = 32;
/** Of the median. */
const OVERDUE_AT = 1.25;

const modelOf = ({ provider, api, traits }: KeyedCall) =>
  `${provider.name} ${api.name} ${traits.stream} ${traits.model.slice(0, 100)}`;

/** How long each model has lately taken to begin a good reply. Few callers' time-outs are shorter. */
export class Pace {
  readonly #recentMs = new LRUCache<string, number[]>({ max: 200 });

  note(call: KeyedCall, ms: number): void {
    const name = modelOf(call);
    const recent = this.#recentMs.get(name) ?? [];
    if (recent.push(ms) > KEPT_CALLS) recent.shift();
    if (recent.length === 1) this.#recentMs.set(name, recent);
  }

  /** How much longer such a call of this age may take without being overdue. 0 while too few are known. */
  msLeft(call: KeyedCall, ageMs: number): number {
    const recent = this.#recentMs.get(modelOf(call)) ?? [];
    const median = recent.length < MIN_CALLS ? 0 : (recent.toSorted((a, b) => a - b)[recent.length >> 1] as number);
    return Math.max(0, OVERDUE_AT * median - ageMs);
  }
}
