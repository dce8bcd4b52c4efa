import type { Provider } from '../config/config.ts';

export type ConfigFile = 'wrangler.toml' | 'reprise.toml';

/** A change of one provider's settings. */
export interface Fix {
  file: ConfigFile;
  /** The heading of the table that `lines` go under, in place of any with the same key. */
  table: string;
  lines: string[];
  /** The same, for a configuration that is written as JSON. */
  settings: Record<string, string[]>;
}

/** JSON's escapes are TOML's too, but TOML also forbids a bare DEL. */
const tomlString = (text: string) => JSON.stringify(text).replaceAll('\x7f', '\\u007f');

/** A list replaces a list, so each line repeats what is excluded already. */
export function toFix(provider: Provider, fields: string[], headers: string[], file: ConfigFile): Fix {
  const settings: Fix['settings'] = {};
  if (fields.length > 0) settings['exclude-fields'] = [...provider.excludeFields, ...fields];
  if (headers.length > 0) settings['exclude-headers'] = [...provider.excludeHeaders, ...headers];
  return {
    file,
    table: `[${file === 'wrangler.toml' ? 'vars.REPRISE.' : ''}providers.${provider.name}]`,
    lines: Object.entries(settings).map(([key, names]) => `${key} = [${names.map(tomlString).join(', ')}]`),
    settings,
  };
}
