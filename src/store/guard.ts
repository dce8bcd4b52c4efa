import type { Report } from '../events.ts';
import type { Host } from '../host.ts';
import { troubleOf } from './trouble.ts';

export type Attempt<T> = { ok: true; value: T } | { ok: false; reason: string };

export interface StoreHealth {
  state: 'ok' | 'unwell';
  breaker: 'closed' | 'open';
  reason?: string;
}

/** `write` is skipped while the store is full. `insist` is for what an operator waits on: no breaker stops it. */
type Purpose = 'read' | 'write' | 'insist';

/** Every store call goes through here, to get a deadline and a breaker. It never throws. */
export class Guard {
  readonly timeoutMs: number;
  readonly #host: Host;
  readonly #report: Report;
  readonly #all = new Breaker();
  /** A full store refuses writes but still has answers to give. */
  readonly #writes = new Breaker();
  #wasWell = true;

  constructor(host: Host, timeoutMs: number, report: Report) {
    this.#host = host;
    this.timeoutMs = timeoutMs;
    this.#report = report;
  }

  get health(): StoreHealth {
    const reason = this.#all.reason ?? this.#writes.reason;
    const breaker = this.#all.isOpen || this.#writes.isOpen ? 'open' : 'closed';
    return { state: reason ? 'unwell' : 'ok', breaker, reason };
  }

  /** @param extraMs more time for a call that moves or does a lot. */
  async run<T>(purpose: Purpose, operation: () => Promise<T>, extraMs = 0): Promise<Attempt<T>> {
    const startedAt = this.#host.now();
    const allowed =
      purpose === 'insist' || (this.#all.allows(startedAt) && (purpose === 'read' || this.#writes.allows(startedAt)));
    if (!allowed) return { ok: false, reason: this.health.reason ?? 'unreachable' };

    let attempt: Attempt<T>;
    try {
      attempt = { ok: true, value: await this.#within(this.timeoutMs + extraMs, operation) };
      this.#all.succeeded();
      if (purpose === 'write') this.#writes.succeeded();
    } catch (error) {
      const { affects, reason } = troubleOf(error);
      attempt = { ok: false, reason };
      if (affects === 'all') this.#all.failed(reason, this.#host.now());
      if (affects === 'writes') this.#writes.failed(reason, this.#host.now());
    }
    this.#report({ type: 'store-call', ms: this.#host.now() - startedAt, failed: !attempt.ok });
    this.#logChange();
    return attempt;
  }

  #within<T>(ms: number, operation: () => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      const work = operation();
      const cancel = this.#host.after(ms, () => reject(new Error('deadline')));
      work.then(resolve, reject).then(cancel);
    });
  }

  #logChange(): void {
    const reason = this.#all.reason ?? this.#writes.reason;
    if (this.#wasWell === !reason) return;
    this.#wasWell = !reason;
    this.#host.log(
      reason ? `The store is unwell (${reason}). Requests go to the provider.` : 'The store is well again.',
    );
  }
}

const FAILURES_TO_OPEN = 3;
const PROBE_EVERY_MS = 2000;

/** Spares requests the wait for a store that keeps failing. While open it lets one probe through at a time. */
export class Breaker {
  /** Why the last call failed. Absent after a success. */
  reason?: string;
  #failures = 0;
  #lastTryAt = 0;

  get isOpen(): boolean {
    return this.#failures >= FAILURES_TO_OPEN;
  }

  allows(now: number): boolean {
    if (!this.isOpen) return true;
    if (Math.abs(now - this.#lastTryAt) < PROBE_EVERY_MS) return false;
    this.#lastTryAt = now;
    return true;
  }

  succeeded(): void {
    this.#failures = 0;
    this.reason = undefined;
  }

  failed(reason: string, now: number): void {
    this.#failures++;
    this.#lastTryAt = now;
    this.reason = reason;
  }
}
