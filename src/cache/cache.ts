import type { Config } from '../config/config.ts';
import type { Report } from '../events.ts';
import type { Host } from '../host.ts';
import { Identifier } from '../key/identify.ts';
import { Guard } from '../store/guard.ts';
import { INSTANCE_ID_LENGTH } from '../store/store.ts';
import { Buffers } from './buffers.ts';
import { Flights } from './flight.ts';
import { Mirror } from './mirror.ts';
import { Purges } from './purges.ts';
import { Reads } from './reads.ts';
import { Tiers } from './tiers.ts';
import { Writes } from './writes.ts';

/** The state of one instance. */
export interface Cache {
  config: Config;
  host: Host;
  report: Report;
  guard: Guard;
  mirror: Mirror;
  reads: Reads;
  purges: Purges;
  tiers: Tiers;
  flights: Flights;
  buffers: Buffers;
  identifier: Identifier;
  /** A lease token that no other request has. */
  newOwner(): string;
}

export function createCache(config: Config, host: Host, report: Report): Cache {
  const guard = new Guard(host, config.storeTimeoutMs, report);
  const mirror = new Mirror();
  const reads = new Reads(host, guard, mirror);
  const purges = new Purges(host, guard, mirror, report, config.maxTtlMs);
  const parts = { host, guard, mirror, reads, purges, report };
  const instanceId = crypto.randomUUID().slice(0, INSTANCE_ID_LENGTH);
  let owners = 0;
  return {
    ...parts,
    config,
    tiers: new Tiers({ ...parts, writes: new Writes(host, guard) }, config.memoryBytes ?? host.memoryBytes),
    flights: new Flights(host),
    buffers: new Buffers(host),
    identifier: new Identifier(host),
    newOwner: () => `${instanceId}-${(owners++).toString(36)}`,
  };
}
