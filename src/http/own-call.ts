import { toBytes, toText } from '../bytes.ts';
import type { Outcome } from '../cache/outcome.ts';
import { type ServeParts, serve } from '../cache/serve.ts';
import type { Call } from '../call.ts';
import type { Provider } from '../config/config.ts';
import { CREDENTIAL_HEADERS, type HeaderList } from '../headers.ts';
import { type JsonObject, object, parseJson } from '../json.ts';
import { MAX_CACHED_BYTES } from '../limits.ts';
import { readWhile } from '../streams.ts';
import { address, readHeaders } from './parse-call.ts';

const TIMEOUT_MS = 25_000;

/** Where a provider keeps its OpenAI-compatible APIs, under its `base-url`. */
function compatiblePath({ vendor, baseUrl }: Provider): string {
  if (/\/v\d\w*(\/openai)?$/.test(baseUrl)) return '';
  if (vendor === 'azure' && !baseUrl.endsWith('/openai')) return '/openai/v1';
  return vendor === 'google' ? '/v1beta/openai' : '/v1';
}

/** A caller's key goes to no provider but its own. Any other gets the team's key, or none. */
function credentialsFor(provider: Provider, behalf: Call): HeaderList {
  if (provider !== behalf.provider) return provider.apiKey ? [['authorization', `Bearer ${provider.apiKey}`]] : [];
  const own = behalf.headers.filter(
    ([name]) => CREDENTIAL_HEADERS.includes(name) || /^openai-(org|project)/.test(name),
  );
  if (own.some(([name]) => name === 'authorization' || name === 'api-key')) return own;
  const key = own.find(([name]) => name.endsWith('api-key'))?.[1] ?? new URLSearchParams(behalf.query).get('key');
  return key ? [['authorization', `Bearer ${key}`]] : [];
}

/** Undefined if the body breaks off or is too long. Its miss holds on until it is told how the reading ended. */
async function receive({ body, onEnd }: Outcome): Promise<Uint8Array | undefined> {
  const isWhole = !body || body instanceof Uint8Array;
  const read = isWhole ? body : await readWhile(body, (size) => size <= MAX_CACHED_BYTES).catch(() => null);
  const bytes = read instanceof Uint8Array ? read : void read?.cancel().catch(() => {});
  void onEnd?.(isWhole || bytes ? 'whole' : 'cut');
  return bytes;
}

/** A call that Reprise makes for itself, along the path of any other. Undefined on any failure. */
export async function ownCall(parts: ServeParts, behalf: Call, name: string, api: string, json: JsonObject) {
  const { config, host } = parts;
  const provider = config.providers.get(name) as Provider;
  const body = toBytes(JSON.stringify(json));
  const abort = new AbortController();
  const cancel = host.after(TIMEOUT_MS, () => abort.abort());
  try {
    const headers = [
      ...credentialsFor(provider, behalf),
      ['content-type', 'application/json'],
      ['content-length', `${body.length}`],
    ];
    const url = `http://reprise/${name}${compatiblePath(provider)}/${api}`;
    const call = address(
      config,
      new Request(url, { method: 'POST', headers: headers as HeaderList, body, signal: abort.signal }),
      host.now(),
    );
    readHeaders(call);
    Object.assign(call.directives, { namespace: behalf.directives.namespace, tags: behalf.directives.tags });
    const usesTeamKey = provider !== behalf.provider || behalf.usesTeamKey;
    Object.assign(call, {
      isOwn: true,
      member: behalf.member,
      usesTeamKey,
      treatment: { mode: 'cache', ttlMs: provider.ttlMs },
    });
    const outcome = await serve(parts, call);
    const reply = await receive(outcome);
    return outcome.status === 200 && reply ? object(parseJson(toText(reply))) : undefined;
  } catch {
    return undefined;
  } finally {
    cancel();
  }
}
