import type { Call } from '../../call.ts';
import type { Config } from '../../config/config.ts';
import type { Report } from '../../events.ts';
import { toFault } from '../../fault.ts';
import type { Host } from '../../host.ts';
import type { Guard } from '../../store/guard.ts';
import type { Store } from '../../store/store.ts';
import { target } from '../../targets.ts';
import type { Buffers, Claim } from '../buffers.ts';
import type { Flight, Flights, Round } from '../flight/flight.ts';
import { mayTake } from '../flight/follow.ts';
import { Lease } from '../flight/lease.ts';
import type { CheckedEntry, Found, Lookup } from '../lookup/lookup.ts';
import { cacheMiss, callerLeft, miss, type Outcome } from '../outcome.ts';
import type { Mirror } from '../purge/mirror.ts';
import type { Purges } from '../purge/purges.ts';
import { bypass } from '../relay.ts';
import { BEAT_MS, sleep } from '../waiting.ts';
import { Caller, Fill, type Miss } from './fill.ts';
import { hitFrom, type Plan } from './plan.ts';
import type { Writes } from './writes.ts';

/** Indexers send many large batches at once. Waiting a while for room is cheaper for them than a bypass. */
const WAITS_FOR_ROOM = 100;
const WAIT_MS = 100;
/** While a call lasts, the store is asked after a second, and then ever more rarely, whether another has answered. */
const LOOK_AGAIN_FACTOR = 1.6;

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
    const miss = { call, caller, flight, claim };
    caller.done.then(flight.attend(call.request.signal));
    try {
      if (plan.room > 0 && !(await makeRoom(parts, plan.room, claim))) {
        flight.advance({ is: 'unanswered', isWorthRetrying: false });
        return caller.answer(await bypass(parts.host, call, { reason: 'buffers-full', body: call.body }));
      }
      const found = storeFailed ? new Map() : await lookUp(parts, plan, flight, lease, round);
      const entries = plan.select((key) => found.get(key)?.entry);
      if (entries) {
        const tier = flight.hasQueued ? 'flight' : 'store';
        flight.advance({ is: 'answered', entries, tier });
        caller.answer(hitFrom(parts.report, plan, entries, tier));
      } else {
        const fill = await prepare(parts, plan, miss, found);
        flight.tend = tending(parts, plan, fill, lease);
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

async function makeRoom({ host, buffers }: LeadParts, bytes: number, claim: Claim): Promise<boolean> {
  for (let waits = 0; !claim.resize(bytes, 'entry'); waits++) {
    if (waits === WAITS_FOR_ROOM || !buffers.couldHold(bytes)) return false;
    await sleep(host, WAIT_MS);
  }
  return true;
}

/** The call's own key holds its entry or its lease. It travels together with the plan's other keys. */
async function lookUp({ lookup }: LeadParts, plan: Plan, flight: Flight, lease: Lease, round: Round) {
  const { call, keys } = plan;
  const found = new Map<string, Found>();
  const gathering = keys.length > 0 && lookup.gather(keys, call, found);
  const first = await lease.find();
  found.set(call.key, first);
  await gathering;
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

/** What the leader sees to while the provider takes its time. */
function tending({ host, lookup, mirror }: LeadParts, plan: Plan, fill: Fill, lease: Lease): () => void {
  const { call, caller, flight } = fill.miss;
  const calledAt = host.now();
  let lookAfterMs = BEAT_MS;
  const takeOffer = async (entries: readonly CheckedEntry[]) => {
    if (!(await mayTake(lookup, call, entries)) || caller.isAnswered) return;
    fill.obstacle ??= 'superseded';
    caller.answer(miss(call, plan.reply(entries), 'flight'));
  };
  return () => {
    if (call.request.signal.aborted) caller.answer(callerLeft());
    if (flight.audience === 0 && call.traits.stream) fill.cancel();
    if (flight.someoneLeft) lease.release();
    lease.renewIfDue();

    const { state } = flight;
    // A call from before a purge or a refresh is no rival of a later one, and its caller gets what it asked for.
    const isOvertaken = fill.validity.stamp && !mirror.admits(fill.validity, []);
    if (state.is === 'answered' && !caller.isAnswered && !isOvertaken) void takeOffer(state.entries);
    if (state.is !== 'calling' || host.now() - calledAt < lookAfterMs) return;
    lookAfterMs *= LOOK_AGAIN_FACTOR;
    // A lone caller with the lease has no rival. Otherwise a retry may have been answered on another instance.
    const mayHaveRival = flight.audience > Number(lease.isHeld || call.traits.stream) && !call.directives.refresh;
    if (mayHaveRival && !fill.obstacle)
      void lookup.find(call.key, call).then(({ entry }) => entry && flight.offer([entry]));
  };
}

/** Gives new entries to the followers and to memory at once, and then to the store. */
async function keep(parts: LeadParts, plan: Plan, fill: Fill, found: Map<string, Found>, fresh: CheckedEntry[]) {
  const { lookup, mirror, flights, writes } = parts;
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
  return writes.keep(
    storable.map(({ header, body }) => ({ stamp, header, body })),
    replaced,
  );
}
