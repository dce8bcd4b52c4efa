import canonicalize from 'canonicalize';
import type { Config, Provider } from '../config/config.ts';
import type { Host } from '../host.ts';
import { object, parseJson } from '../json.ts';
import type { Dissection } from './dissect.ts';

const SAMPLE_FORMAT = 1;
const HASH_DIGITS = 12;

const UUID = /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/;
const MONTH = /(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?/.source;
const DATES = [
  /\d{4}[-/]\d\d[-/]\d\d/.source,
  /\d\d?[/.]\d\d?[/.]\d{4}/.source,
  `((mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?(${MONTH} \\d\\d?(st|nd|rd|th)?|\\d\\d? ${MONTH}),? \\d{4}`,
  /\d\d?:\d\d(:\d\d(\.\d{1,9})?)?( ?[ap]m)?/.source,
];
const DATE_OR_UUID = new RegExp([UUID.source, ...DATES].join('|'), 'gi');

/** The salted hashes that stand for a request. */
export interface Fingerprint {
  /** The provider's key rules. Samples from before a change of them say nothing about now. */
  setup: string;
  fixed: string;
  prompt: string;
  /** The prompt with its dates, times and UUIDs blanked. */
  template: string;
  candidates: Record<string, string>;
}

/** A miss whose answer was stored. It holds names of fields and headers, and none of their values. */
export interface Sample extends Fingerprint {
  provider: string;
  at: number;
  ttlMs: number;
  ms: number;
  usd?: number;
}

export interface Hashing {
  host: Pick<Host, 'sha256'>;
  config: Config;
}

/** The admin token is the salt: every instance has it, and the store does not. */
async function hash({ host, config }: Hashing, text: string): Promise<string> {
  return (await host.sha256(`[${JSON.stringify(config.adminToken)},"advisor",${text}]`)).slice(0, HASH_DIGITS);
}

function setupOf(
  hashing: Hashing,
  { name, baseUrl, excludeFields, keepFields, excludeHeaders, keepHeaders, vendor }: Provider,
) {
  return hash(
    hashing,
    JSON.stringify([SAMPLE_FORMAT, name, baseUrl, excludeFields, keepFields, excludeHeaders, keepHeaders, vendor]),
  );
}

/** Throws on a lone surrogate, as RFC 8785 does. */
export async function fingerprint(hashing: Hashing, provider: Provider, parts: Dissection): Promise<Fingerprint> {
  const hashOf = (value: unknown) => hash(hashing, canonicalize(value) as string);
  const text = canonicalize(parts.prompt) as string;
  const blanked = text.replace(DATE_OR_UUID, '#');
  const prompt = await hash(hashing, text);
  const candidates: Record<string, string> = {};
  for (const [name, values] of parts.candidates) candidates[name] = await hashOf([name, values]);
  return {
    setup: await setupOf(hashing, provider),
    fixed: await hashOf(parts.fixed),
    prompt,
    template: blanked === text ? prompt : await hash(hashing, blanked),
    candidates,
  };
}

/** The samples that were taken under the present configuration and token, oldest first. */
export async function currentSamples(hashing: Hashing, lines: string[]): Promise<Sample[]> {
  const providers = [...hashing.config.providers.values()];
  const setups = new Set<unknown>(await Promise.all(providers.map((provider) => setupOf(hashing, provider))));
  const samples = lines.map(parseJson).filter((sample): sample is Sample => setups.has(object(sample).setup));
  return samples.sort((a, b) => a.at - b.at);
}
