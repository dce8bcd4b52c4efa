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

/** What the cache needs to know of a request. It holds none of the prompt. */
export interface Identity {
  key: string;
  traits: Traits;
  /** For embeddings that are cached per input. */
  batch?: { keys: string[]; dimensions?: number };
}

/** Below this, parsing a body costs about as much as remembering it. */
const REMEMBERED_FROM_BYTES = 4096;
const NO_BODY: ParsedBody = { value: undefined, ambiguous: true };

/** Gives a request its key: the SHA-256 of the JSON array `[configuration, request, form, body]`. */
export class Identifier {
  readonly #sha256: Host['sha256'];
  /** SDKs repeat a request byte for byte, and hashing long bytes is far cheaper than canonicalising them. */
  readonly #byBytes = new LRUCache<string, Identity>({
    maxSize: 4 * MB,
    sizeCalculation: ({ traits, batch }) => 512 + 2 * traits.model.length + 100 * (batch?.keys.length ?? 0),
  });

  constructor(sha256: Host['sha256']) {
    this.#sha256 = sha256;
  }

  async identify(call: Call, api: Api, bytes: Uint8Array): Promise<Identity | BypassReason> {
    const rules = rulesFor(call.provider, api);
    const scope = scopeOf(call, rules);
    const exactKey = bytes.length >= REMEMBERED_FROM_BYTES ? await this.#exactKey(scope, bytes) : undefined;
    const remembered = exactKey && this.#byBytes.get(exactKey);
    if (remembered) return remembered;

    const body = bytes.length === 0 && api === service ? NO_BODY : parseBody(bytes);
    if (typeof body === 'string') return body;
    if (api !== service && !isObject(body.value)) return 'not-json';
    const traits = api.describe(object(body.value), call.path, call.query);
    const canonical = canonicalBody(body, rules);
    const identity: Identity =
      canonical === undefined
        ? { key: exactKey ?? (await this.#exactKey(scope, bytes)), traits, batch: undefined }
        : {
            key: await this.#sha256(`[${scope},"json",${canonical}]`),
            traits,
            batch: api === embeddings ? await this.#batch(scope, body, rules) : undefined,
          };
    if (exactKey) this.#byBytes.set(exactKey, identity);
    return identity;
  }

  async #exactKey(scope: string, bytes: Uint8Array): Promise<string> {
    return this.#sha256(`[${scope},"bytes","${await this.#sha256(bytes)}"]`);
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
