import { SDK_PATH } from '../config/built-in.ts';
import type { Config } from '../config/config.ts';

/** What to give each provider's SDK as its base URL. */
export function baseUrls(config: Config, requestUrl: string): Record<string, string> {
  const { origin } = new URL(requestUrl);
  const entries = [...config.providers.values()].map(({ name, baseUrl }) => {
    const path = Object.hasOwn(SDK_PATH, name) ? (SDK_PATH[name] as string) : '';
    return [name, `${origin}/${name}${baseUrl.endsWith(path) ? '' : path}`];
  });
  return Object.fromEntries(entries);
}
