import { address, readHeaders } from '../../src/http/parse-call.ts';
import { Identifier } from '../../src/key/identify.ts';
import { rulesFor } from '../../src/key/rules.ts';
import { sha256, testConfig } from '../races/instance.ts';

export const CHAT = '/openai/v1/chat/completions';
const usualConfig = testConfig();

/** The identity that the proxy gives a request, or its reason for giving none. */
export function identify(
  body,
  { path = CHAT, headers = {}, config = usualConfig, identifier = new Identifier({ sha256 }) } = {},
) {
  const call = address(config, new Request(`http://proxy.test${path}`, { method: 'POST', headers }), 0);
  readHeaders(call);
  const bytes = body instanceof Uint8Array ? body : Buffer.from(typeof body === 'string' ? body : JSON.stringify(body));
  return identifier.identify(call, call.api, rulesFor(call.provider, call.api), bytes);
}

export async function keyOf(body, options) {
  const identity = await identify(body, options);
  if (typeof identity === 'string') throw new Error(`No key: ${identity}`);
  return identity.key;
}

/** Options for a request to an `openai` provider with these settings. */
export const withSettings = (openai) => ({ config: testConfig({ providers: { openai } }) });
