import type { Api } from '../apis/api.ts';
import type { Bytes } from '../bytes.ts';
import type { Call } from '../call.ts';
import type { Identity } from '../key/identify.ts';
import { ALL, target } from '../store/targets.ts';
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

export function toAsk(call: Call, api: Api, bytes: Bytes, { key, traits, batch }: Identity, claim?: Claim): Ask {
  const { namespace, tags } = call.directives;
  const targets = [ALL, target.key(key), target.provider(call.provider.name)];
  if (traits.model) targets.push(target.model(traits.model));
  if (namespace) targets.push(target.namespace(namespace));
  for (const tag of tags) targets.push(target.tag(tag));
  for (const tag of call.route?.tags ?? []) targets.push(target.tag(tag));
  return { call, api, bytes, claim, key, traits, batch, targets };
}
