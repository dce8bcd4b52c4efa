import { LRUCache } from 'lru-cache';
import type { Api, Traits } from '../apis/api.ts';
import { embeddings, separateInputs } from '../apis/embeddings.ts';
import { service } from '../apis/service.ts';
import type { Call } from '../call.ts';
import type { Host } from '../host.ts';
import { isObject, object } from '../json.ts';
import { MB } from '../limits.ts';
import type { BypassReason } from '../reasons.ts';
import { canonicalBody, type ParsedBody, parseBody } from './body.ts';
import { type Rules, rulesFor } from './rules.ts';
import { scopeOf } from './scope.ts';
import { asWritten, topLevelExclusions } from './shortcut.ts';
import { survey } from './survey.ts';

/** What the cache needs to know of a request. It holds none of the prompt. */
export interface Identity {
  key: string;
  traits: Traits;
  /** For embeddings that are cached per input. */
  batch?: { keys: string[]; dimensions?: number };
}

const NO_BODY: ParsedBody = { value: undefined, ambiguous: true };

type Hashes = Pick<Host, 'sha256' | 'fingerprint'>;

/** Gives a request its key: the SHA-256 of the JSON array `[configuration, request, form, body]`. */
export class Identifier {
  readonly #sha256: Host['sha256'];
  readonly #fingerprint: NonNullable<Host['fingerprint']>;
  /** By the fingerprint of a request as it was written, which is far cheaper to take than its canonical form. */
  readonly #recent = new LRUCache<string, Identity>({
    maxSize: 4 * MB,
    sizeCalculation: ({ traits, batch }) => 512 + 2 * traits.model.length + 100 * (batch?.keys.length ?? 0),
  });

  constructor({ sha256, fingerprint = sha256 }: Hashes) {
    this.#sha256 = sha256;
    this.#fingerprint = fingerprint;
  }

  async identify(call: Call, api: Api, bytes: Uint8Array): Promise<Identity | BypassReason> {
    const rules = rulesFor(call.provider, api);
    const scope = scopeOf(call, rules);
    const found = survey(bytes, topLevelExclusions(rules));
    if (typeof found === 'string') return found;
    const fingerprint = await this.#fingerprint(asWritten(scope, bytes, found));
    const remembered = this.#recent.get(fingerprint);
    if (remembered) return remembered;

    const body = bytes.length === 0 && api === service ? NO_BODY : parseBody(bytes, found);
    if (typeof body === 'string') return body;
    if (api !== service && !isObject(body.value)) return 'not-json';
    const traits = api.describe(object(body.value), call.path, call.query);
    const canonical = canonicalBody(body, rules);
    const form = canonical === undefined ? `"bytes","${await this.#sha256(bytes)}"` : `"json",${canonical}`;
    const identity: Identity = {
      key: await this.#sha256(`[${scope},${form}]`),
      traits,
      batch: api === embeddings && canonical !== undefined ? await this.#batch(scope, body, rules) : undefined,
    };
    // A key made of the exact bytes depends on the values that the fingerprint leaves out.
    if (canonical !== undefined || found.spans.length === 0) this.#recent.set(fingerprint, identity);
    return identity;
  }

  async #batch(scope: string, body: ParsedBody, rules: Rules): Promise<Identity['batch']> {
    const fields = object(body.value);
    const inputs = separateInputs(fields);
    if (!inputs) return undefined;
    const parameters = canonicalBody({ ...body, value: { ...fields, input: undefined } }, rules);
    const shared = await this.#sha256(`[${scope},"parameters",${parameters}]`);
    return {
      keys: await Promise.all(inputs.map((input) => this.#sha256(`["${shared}",${JSON.stringify(input)}]`))),
      dimensions: Number.isInteger(fields.dimensions) ? (fields.dimensions as number) : undefined,
    };
  }
}
