import type { Report } from '../events.ts';
import type { Host } from '../host.ts';
import type { Attempt, Guard } from '../store/guard.ts';
import type { News, Sweep } from '../store/store.ts';
import type { Mirror } from './mirror.ts';
import { sleep } from './waiters.ts';

const RETRY_MS = 1000;
/** A write whose outcome is unknown may still be running upstream. Its tags are purged again after this long. */
const SETTLE_MS = 5000;
/** A step is two subrequests, and a Worker on the free plan has 50. */
const SWEEP_STEPS = 20;
const SWEEP_EXTRA_MS = 5000;

export class Purges {
  readonly #host: Host;
  readonly #guard: Guard;
  readonly #mirror: Mirror;
  readonly #report: Report;
  readonly #retainMs: number;
  /** Targets that a write has made stale and that are not yet purged for good. Nothing under them is served. */
  readonly #owed = new Map<string, { notBefore: number }>();
  #retryingUntil = 0;

  /** @param retainMs the longest TTL: no entry outlives a record that old. */
  constructor(host: Host, guard: Guard, mirror: Mirror, report: Report, retainMs: number) {
    this.#host = host;
    this.#guard = guard;
    this.#mirror = mirror;
    this.#report = report;
    this.#retainMs = retainMs;
  }

  async purge(targets: readonly string[]): Promise<Attempt<News>> {
    const attempt = await this.record(targets);
    this.#report({ type: 'purge', targets: targets.length, failed: !attempt.ok });
    return attempt;
  }

  /** A purge that is the cache's own business and is not counted. */
  async record(targets: readonly string[]): Promise<Attempt<News>> {
    const host = this.#host;
    const distinct = [...new Set(targets)];
    const ticket = this.#mirror.ticket(host.now());
    const commit = () => host.store.purge(distinct, ticket.known, this.#retainMs);
    const attempt = await this.#guard.run('insist', commit, distinct.length);
    if (!attempt.ok) {
      // A purge that timed out may have been applied.
      this.#mirror.distrust();
      return attempt;
    }
    this.#mirror.learn(attempt.value, ticket);
    await host.announcePurge?.();
    return attempt;
  }

  /** Purges what a write has changed, or may have. Never fails: what cannot be purged now is owed. */
  async afterWrite(targets: readonly string[], outcome: 'done' | 'unknown'): Promise<void> {
    const { ok } = await this.purge(targets);
    if (ok && outcome === 'done') return;
    const wait = this.#host.now() + (outcome === 'unknown' ? SETTLE_MS : 0);
    for (const target of targets) {
      this.#owed.set(target, { notBefore: Math.max(wait, this.#owed.get(target)?.notBefore ?? 0) });
    }
    this.retryOwed();
  }

  owesAny(targets: readonly string[]): boolean {
    return this.#owed.size > 0 && targets.some((target) => this.#owed.has(target));
  }

  /** Every request calls this, because workerd ends the retries 30 s after the request that began them. */
  retryOwed(): void {
    if (this.#owed.size === 0 || this.#host.now() < this.#retryingUntil) return;
    this.#retryingUntil = this.#host.now() + 2 * RETRY_MS + this.#guard.timeoutMs;
    this.#host.waitUntil(this.#retry());
  }

  async #retry(): Promise<void> {
    await sleep(this.#host, RETRY_MS);
    const due = [...this.#owed].filter(([, debt]) => debt.notBefore <= this.#host.now());
    if (due.length > 0 && (await this.purge(due.map(([target]) => target))).ok) {
      // A write that ended during this purge made a new debt, which this purge does not pay.
      for (const [target, debt] of due) if (this.#owed.get(target) === debt) this.#owed.delete(target);
    }
    this.#retryingUntil = 0;
    this.retryOwed();
  }

  /** Deletes the bytes of dead entries, for a bounded number of steps. */
  async erase(cursor: string | undefined): Promise<Attempt<Sweep>> {
    const total: Sweep = { erased: 0, cursor };
    for (let step = 0; step < SWEEP_STEPS && (step === 0 || total.cursor !== undefined); step++) {
      const sweep = () => this.#host.store.sweep(total.cursor, this.#mirror.position);
      const attempt = await this.#guard.run('insist', sweep, SWEEP_EXTRA_MS);
      if (!attempt.ok) return attempt;
      total.erased += attempt.value.erased;
      total.cursor = attempt.value.cursor;
    }
    return { ok: true, value: total };
  }
}
