import type { Api } from '../apis/api.ts';
import type { Provider } from '../config/config.ts';
import { roleOf } from '../headers.ts';
import { once } from '../once.ts';

/** Change this whenever one key could come to stand for a different set of requests. */
const KEY_FORMAT = 1;

/** Without these in the key, a caller could get another model's answer, or a stream in place of JSON. */
const ESSENTIAL = ['model', 'stream', 'stream_format', 'encoding_format'];

/** The settings that decide a key. */
export type KeySettings = Pick<
  Provider,
  'name' | 'baseUrl' | 'excludeFields' | 'keepFields' | 'excludeHeaders' | 'cacheToolCalls'
>;

/** How one provider's requests to one API are keyed. */
export interface Rules {
  /** Excluded at any depth, outside `content`. */
  names: ReadonlySet<string>;
  /** Excluded exactly there. `*` is any key or index. */
  paths: readonly (readonly string[])[];
  content: ReadonlySet<string>;
  /** Top-level fields that nothing strips. */
  untouched: ReadonlySet<string>;
  /** Paths that `keep-fields` puts back under an excluded name. */
  kept: readonly (readonly string[])[];
  dropsFalseStream: boolean;
  cachesToolCalls: boolean;
  /** @param name in lower case. */
  countsHeader(name: string): boolean;
  /** The part of the key that the configuration decides, as JSON. */
  identity: string;
}

const compiled = once((provider: KeySettings) => once((api: Api) => compile(provider, api)));

export const rulesFor = (provider: KeySettings, api: Api) => compiled(provider)(api);

function compile(provider: KeySettings, api: Api): Rules {
  const isKept = (field: string) => provider.keepFields.includes(field);
  const sorted = (fields: readonly string[]) => [...new Set(fields)].sort();
  const excluded = sorted(provider.excludeFields).filter((field) => !isKept(field));
  const volatile = api.volatile.filter((field) => !isKept(field));
  const steps = (field: string) => field.split('.');
  return {
    names: new Set(excluded.filter((field) => !field.includes('.'))),
    paths: [...volatile, ...excluded.filter((field) => field.includes('.'))].map(steps),
    content: new Set(api.content),
    untouched: new Set([...(api.echoed ?? []), ...(api.content.length > 0 ? ESSENTIAL : [])]),
    kept: provider.keepFields.map(steps),
    dropsFalseStream: Boolean(api.hasStreamFlag) && !isKept('stream'),
    cachesToolCalls: provider.cacheToolCalls,
    countsHeader(name) {
      const role = roleOf(name);
      const counts = role === 'counts' || (role === 'llm-noise' && api.readsBrowserHeaders === true);
      return counts && !provider.excludeHeaders.includes(name);
    },
    identity: JSON.stringify([
      KEY_FORMAT,
      provider.name,
      provider.baseUrl,
      api.name,
      excluded,
      sorted(provider.keepFields),
      sorted(provider.excludeHeaders),
      provider.cacheToolCalls,
    ]),
  };
}
