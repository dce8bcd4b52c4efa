import type { Call } from '../../call.ts';
import type { Config } from '../../config/config.ts';
import type { Report } from '../../events.ts';
import { toFault } from '../../fault.ts';
import type { Host } from '../../host.ts';
import type { Guard } from '../../store/guard.ts';
import type { Store } from '../../store/store.ts';
import { target } from '../../targets.ts';
import type { Buffers } from '../buffers.ts';
import type { Flights, Round } from '../flight/flight.ts';
import { Lease } from '../flight/lease.ts';
import type { CheckedEntry, Found, Lookup } from '../lookup/lookup.ts';
import { cacheMiss, callerLeft, type Outcome } from '../outcome.ts';
import type { Mirror } from '../purge/mirror.ts';
import type { Purges } from '../purge/purges.ts';
import type { SharedIds } from '../purge/shared-ids.ts';
import { bypass } from '../relay.ts';
import { Caller, Fill, type Miss } from './fill.ts';
import { hitFrom, type Plan } from './plan.ts';
import { tending } from './tending.ts';
import type { Writes } from './writes.ts';

/** How long slow followers keep an answer's bytes claimed. Cloudflare ends the leader's request after 30 s. */
const LINGER_MS = 25_000;

export interface LeadParts {
  host: Host;
  config: Config;
  report: Report;
  store: Store;
  guard: Guard;
  mirror: Mirror;
  purges: Purges;
  lookup: Lookup;
  writes: Writes;
  flights: Flights;
  buffers: Buffers;
  sharedIds: SharedIds;
  newOwner(): string;
}

/** Answers from the store, or else from the provider. The work goes on after the answer has begun. */
export function lead(parts: LeadParts, plan: Plan, round: Round, storeFailed: boolean): Promise<Outcome> {
  const caller = new Caller();
  parts.host.waitUntil(own(parts, plan, round, storeFailed, caller));
  return caller.outcome;
}

/** Owns a miss. However it ends, its caller is answered, its followers are told, and its lease and claim are released. */
async function own(parts: LeadParts, plan: Plan, round: Round, storeFailed: boolean, caller: Caller): Promise<void> {
  const { call } = plan;
  using claim = parts.buffers.claim();
  const flight = parts.flights.open(call, round !== 'alone');
  {
    using _flight = flight;
    using lease = new Lease(parts, call);
    const miss = { call, caller, flight, claim, round };
    caller.done.then(flight.attend(call.request.signal));
    try {
      const found = await lookUp(parts, plan, miss, lease, storeFailed);
      if (typeof found === 'string') {
        flight.advance({ is: 'unanswered', isWorthRetrying: false });
        lease.release();
        caller.answer(await bypass(parts.host, call, { reason: found, body: call.body, model: call.traits.model }));
        return;
      }
      const entries = plan.select((key) => found.get(key)?.entry);
      if (entries) {
        const tier = flight.hasQueued ? 'flight' : 'store';
        flight.advance({ is: 'answered', entries, tier });
        caller.answer(hitFrom(parts.report, plan, entries, tier));
      } else {
        const fill = await prepare(parts, plan, miss, found);
        flight.tend = tending(parts, plan, fill, lease, found);
        const fresh = await plan.fetch(fill, found);
        flight.tend = undefined;
        // The flight stays joinable until the store has the entries, so that no request falls in between.
        const isStored = await keep(parts, plan, fill, found, fresh);
        if (isStored && fresh[0]?.header.key === call.key) lease.replaced();
      }
    } catch (error) {
      const fault = toFault(error, parts.host.log);
      flight.advance({ is: 'unanswered', isWorthRetrying: true, shared: fault.status === 502 ? fault : undefined });
      caller.answer(fault);
    }
  }
  // What slow callers have yet to read is still held.
  await caller.done;
  if (flight.audience > 0) await flight.untilUnattended(LINGER_MS);
}

/**
 * The call's own key holds its entry or its lease, and travels together with the plan's other keys.
 * Resolves to what was found, or to why the call is only relayed after all.
 */
async function lookUp(
  parts: LeadParts,
  plan: Plan,
  { flight, claim, round }: Miss,
  lease: Lease,
  storeFailed: boolean,
) {
  const { lookup, sharedIds } = parts;
  const { call, keys } = plan;
  if (plan.room > 0 && !(await claim.waitFor(plan.room))) return 'buffers-full';
  const found = new Map<string, Found>();
  if (storeFailed) return found;
  const gathering = keys.length > 0 && lookup.gather(keys, call, found);
  const isDeleting = call.traits.sharesId && sharedIds.isDeleting(call.account as string);
  const first = await lease.find();
  found.set(call.key, first);
  await gathering;
  if (await isDeleting) return 'own-id';
  const { busy } = first;
  if (!busy || round !== 'first' || lease.mayBeRetrying(busy) || plan.select((key) => found.get(key)?.entry))
    return found;

  flight.advance({ is: 'queuing' });
  found.set(call.key, await lease.outwait({ ...first, busy }, flight));
  if (flight.audience === 0) throw callerLeft();
  await lookup.gather(keys, call, found);
  return found;
}

/** Fixes the call's place in the purge log before the provider is called, so that any later purge kills its answer. */
async function prepare(parts: LeadParts, { keys }: Plan, miss: Miss, found: Map<string, Found>): Promise<Fill> {
  const { host, mirror, purges, report } = parts;
  const { call, flight } = miss;
  if (call.directives.onlyIfCached) throw cacheMiss();
  let { position, foreign } = found.get(call.key) ?? {};
  // A call that replaces an entry takes a generation of its own. The store keeps the later of two, whichever ends last.
  const replaced = position ? replacedKeys(call, [call.key, ...keys], found) : [];
  if (replaced.length > 0) {
    const attempt = await purges.record(replaced.map(target.copies));
    if (attempt.ok) position = attempt.value;
  }
  const checked = [...call.targets, target.copies(call.key)];
  const validity = position
    ? {
        stamp: { log: position.log, generation: position.generation, targets: call.targets },
        since: position.generation,
        checked,
      }
    : { checked, calledAt: host.now(), mirrorVersion: mirror.version };
  flight.advance({ is: 'calling', validity });
  report({ type: 'miss', call, bytes: call.body.bytes });
  return new Fill(parts, miss, validity, position && !foreign ? undefined : 'store-unavailable');
}

const replacedKeys = ({ directives }: Call, keys: readonly string[], found: Map<string, Found>) =>
  keys.filter((key) => directives.refresh || found.get(key)?.outdated);

/** Gives new entries to the followers and to memory at once, and then to the store. */
async function keep(parts: LeadParts, plan: Plan, fill: Fill, found: Map<string, Found>, fresh: CheckedEntry[]) {
  const { lookup, mirror, flights, writes, sharedIds, report } = parts;
  const { miss, validity, obstacle } = fill;
  const byKey = new Map(fresh.map((entry) => [entry.header.key, entry]));
  const entries = plan.select((key) => byKey.get(key) ?? found.get(key)?.entry);
  if (!entries) return false;
  miss.flight.advance({ is: 'answered', entries, tier: 'flight' });
  if (!validity.stamp || mirror.admits(validity, [])) flights.offer(miss.call.key, entries);

  const { stamp } = validity;
  if (!stamp || obstacle) return false;
  const storable = fresh.filter(({ header }) => !found.get(header.key)?.foreign);
  for (const entry of storable) lookup.remember(entry, true);
  const replaced = replacedKeys(miss.call, [...byKey.keys()], found);
  const { call } = miss;
  const noting =
    call.traits.sharesId &&
    fill.answerId &&
    sharedIds.noteServed(call.account as string, fill.answerId, stamp, entries[0]?.header.expiresAt ?? 0);
  const reason = await writes.keep(
    storable.map(({ header, body }) => ({ stamp, header, body })),
    replaced,
  );
  if (reason && entries[0]?.header.status === 200)
    report({ type: 'unwritten', call, model: call.traits.model, reason });
  await noting;
  return !reason;
}
