import type { Api } from '../apis/api.ts';
import type { Bytes } from '../bytes.ts';
import type { Call } from '../call.ts';
import type { Identity } from '../key/identify.ts';
import { target } from '../store/targets.ts';
import type { Claim } from './buffers.ts';

/** A call that has a key, and so may be answered from the cache. */
export interface Ask {
  call: Call;
  api: Api;
  bytes: Bytes;
  /** The share of the buffers that `bytes` takes. A flight takes it over, as it holds them to its end. */
  claim?: Claim;
  key: string;
  traits: Identity['traits'];
  batch: Identity['batch'];
  /** Every purge target that reaches this request. An entry it writes carries the same. */
  targets: readonly string[];
}

export function toAsk(call: Call, api: Api, bytes: Bytes, identity: Identity, claim?: Claim): Ask {
  const { key, traits, batch } = identity;
  const { tags } = call.directives;
  const targets = tags.length === 0 ? identity.targets : [...identity.targets, ...tags.map(target.tag)];
  return { call, api, bytes, claim, key, traits, batch, targets };
}
