import type { Api, Inputs, Traits } from '../apis/api.ts';
import { toBytes } from '../bytes.ts';
import type { Call } from '../call.ts';
import type { Host } from '../host.ts';
import { isObject, object } from '../json.ts';
import type { BypassReason } from '../reasons.ts';
import { ALL, target } from '../targets.ts';
import { canonicalBody, type ParsedBody, parseBody } from './body.ts';
import type { Rules } from './rules.ts';
import { accountOf, scopeOf } from './scope.ts';
import { asWritten, Repeats, topLevelExclusions } from './shortcut.ts';
import { survey } from './survey.ts';

/** What the cache needs to know of a request. It holds none of the prompt. */
export interface Identity {
  key: string;
  traits: Traits;
  /** The purge targets that follow from the key. The caller's own tags do not. */
  targets: readonly string[];
  /** The fields that the key leaves out and the reply repeats. */
  echoed?: readonly string[];
  /** A digest of its credential, if it shares or continues an id. */
  account?: string;
  /** For a request that is cached per input. */
  inputs?: { keys: string[]; dimensions?: number };
}

const LONG_BYTES = 16 * 1024;
const NO_BODY: ParsedBody = { value: undefined, ambiguous: true };

type Hashes = Pick<Host, 'sha256' | 'fingerprint'>;

/** Gives a request its key: the SHA-256 of the JSON array `[configuration, request, form, body]`. */
export class Identifier {
  readonly #sha256: Host['sha256'];
  readonly #fingerprint: NonNullable<Host['fingerprint']>;
  /** By the fingerprint of a request as it was written, which is far cheaper to take than its canonical form. */
  readonly #repeats = new Repeats<Identity>();

  constructor({ sha256, fingerprint = sha256 }: Hashes) {
    this.#sha256 = sha256;
    this.#fingerprint = fingerprint;
  }

  async identify(call: Call, api: Api, rules: Rules, bytes: Uint8Array): Promise<Identity | BypassReason> {
    const scope = scopeOf(call, rules);
    // For a long body even the survey is worth skipping.
    const isLong = bytes.length >= LONG_BYTES;
    const verbatim = isLong
      ? `${await this.#fingerprint(toBytes(scope))} ${await this.#fingerprint(bytes)}`
      : undefined;
    const repeated = verbatim && this.#repeats.get(verbatim);
    if (repeated) return repeated;

    const found = survey(bytes, topLevelExclusions(rules));
    if (typeof found === 'string') return found;
    const { spans } = found;
    const fingerprint =
      verbatim && spans.length === 0 ? verbatim : await this.#fingerprint(asWritten(scope, bytes, spans));
    let identity = this.#repeats.get(fingerprint);
    if (!identity) {
      const body = bytes.length === 0 && api.takesAnyBody ? NO_BODY : parseBody(bytes, found);
      if (typeof body === 'string') return body;
      if (!api.takesAnyBody && !isObject(body.value)) return 'not-json';
      const removed: string[] | undefined = api.echoed && [];
      const canonical = canonicalBody(body, rules, removed);
      const form = canonical === undefined ? `"bytes","${await this.#sha256(bytes)}"` : `"json",${canonical}`;
      const key = await this.#sha256(`[${scope},${form}]`);
      const traits = api.describe(object(body.value), call);
      const separate = canonical === undefined ? undefined : api.inputs?.(object(body.value));
      const inputs = separate && (await this.#keyEach(separate, scope, body, rules));
      const account = traits.sharesId || traits.continues ? await accountOf(call, this.#sha256) : undefined;
      const echoed =
        canonical === undefined
          ? []
          : api.echoed?.filter((name) => removed?.some((path) => path.split('.')[0] === name));
      const targets = [...targetsOf(call, key, traits), ...(account ? [target.ids(account)] : [])];
      identity = { key, traits, targets, inputs, account, echoed: echoed?.length ? echoed : undefined };
      // A key made of the exact bytes depends on the values that the fingerprint leaves out.
      if (canonical === undefined && spans.length > 0) return identity;
      // Most short requests that come once never come again.
      if (isLong || this.#repeats.isSecondSight(key)) this.#repeats.set(fingerprint, identity);
    }
    if (verbatim) this.#repeats.set(verbatim, identity);
    return identity;
  }

  async #keyEach({ field, items, dimensions }: Inputs, scope: string, body: ParsedBody, rules: Rules) {
    const parameters = canonicalBody({ ...body, value: { ...object(body.value), [field]: undefined } }, rules);
    const shared = await this.#sha256(`[${scope},"parameters",${parameters}]`);
    const keys = await Promise.all(items.map((item) => this.#sha256(`["${shared}",${JSON.stringify(item)}]`)));
    return { keys, dimensions };
  }
}

function targetsOf({ provider, directives, route }: Call, key: string, { model }: Traits): string[] {
  const targets = [ALL, target.key(key), target.provider(provider.name)];
  if (model) targets.push(target.model(model));
  if (directives.namespace) targets.push(target.namespace(directives.namespace));
  if (route) targets.push(...route.tags.map(target.tag));
  return targets;
}
