import { BUILT_IN_PROVIDERS, SDK_PATH } from '../config/built-in.ts';
import { type Config, type Provider, providerAt } from '../config/config.ts';
import { variable } from '../config/environment.ts';
import { ConfigMistake } from '../config/validation.ts';
import { exemptFromProxy } from '../server/network.ts';

export type Variables = Record<string, string | undefined>;

/** As the official SDKs, the AI SDK, LangChain and LiteLLM read them. */
const BASE_URL_VARIABLES: Record<string, string[]> = {
  openai: ['OPENAI_BASE_URL', 'OPENAI_API_BASE'],
  anthropic: ['ANTHROPIC_BASE_URL', 'ANTHROPIC_API_URL', 'ANTHROPIC_API_BASE'],
  gemini: ['GOOGLE_GEMINI_BASE_URL', 'GEMINI_API_BASE'],
  deepseek: ['DEEPSEEK_BASE_URL', 'DEEPSEEK_API_BASE'],
};
/** Azure has no fixed address, so these are set only for a suite that uses it. */
const AZURE_VARIABLES = ['AZURE_OPENAI_ENDPOINT', 'AZURE_API_BASE'];
/** LiteLLM adds no version to this one. */
const VARIABLE_PATH: Record<string, string> = { GEMINI_API_BASE: '/v1beta' };

/** SDKs refuse to start without a key. The first of a row gets a dummy if none of the row is set. */
const KEY_VARIABLES = [
  ['OPENAI_API_KEY'],
  ['ANTHROPIC_API_KEY', 'ANTHROPIC_AUTH_TOKEN'],
  ['GEMINI_API_KEY', 'GOOGLE_API_KEY'],
  ['DEEPSEEK_API_KEY'],
] as const;
const DUMMY_KEY = 'reprise-replay-dummy-key';

/** The provider `azure`, if the environment gives its address. */
export function azureIn(env: Variables): Provider | undefined {
  const name = AZURE_VARIABLES.find((name) => variable(env, name));
  try {
    return name === undefined ? undefined : providerAt('azure', variable(env, name) as string);
  } catch {
    throw new ConfigMistake(
      `${name} is not valid. Use the resource's address, such as https://my-resource.openai.azure.com.`,
    );
  }
}

/**
 * The command's environment: the user's, with every SDK pointed at `root`.
 * @param known the providers that the configuration or the environment names. `recorded` are those with cassettes.
 */
export function commandEnvironment(
  env: Variables,
  root: string,
  mode: 'record' | 'replay',
  known: string[],
  recorded: string[],
): Variables {
  // Bun sets this for its children, and a suite that runs on Bun would kill its own background processes.
  const { BUN_FEATURE_FLAG_NO_ORPHANS: _, ...inherited } = env;
  const given: Variables = { ...inherited, REPRISE_URL: root, REPRISE_MODE: mode };
  for (const [provider, names] of Object.entries(BASE_URL_VARIABLES)) {
    for (const name of names) given[name] = `${root}/${provider}${VARIABLE_PATH[name] ?? SDK_PATH[provider] ?? ''}`;
  }
  if (mode === 'replay') {
    for (const names of KEY_VARIABLES) if (!names.some((name) => variable(env, name))) given[names[0]] = DUMMY_KEY;
  }
  if (known.includes('azure')) {
    for (const name of AZURE_VARIABLES) given[name] = `${root}/azure`;
    if (mode === 'replay' && !variable(env, 'AZURE_OPENAI_API_KEY')) given.AZURE_OPENAI_API_KEY = DUMMY_KEY;
    // OpenAI's Azure client refuses an `endpoint` beside this variable. With no key, its plain client calls nobody.
    if (!recorded.includes('openai') && !variable(env, 'OPENAI_API_KEY'))
      given.OPENAI_BASE_URL = given.OPENAI_API_KEY = undefined;
  }
  return { ...given, ...exemptFromProxy(env, root) };
}

/** A suite that was pointed at another vendor would have that vendor's key sent to the built-in one. */
export function refuseRedirection(env: Variables, config: Config): void {
  for (const [provider, names] of Object.entries(BASE_URL_VARIABLES)) {
    const baseUrl = config.providers.get(provider)?.baseUrl;
    if (baseUrl !== BUILT_IN_PROVIDERS[provider]?.['base-url']) continue;
    for (const name of names) {
      const written = variable(env, name);
      const url = URL.parse(written ?? '');
      if (!written || url?.origin === baseUrl) continue;
      throw new ConfigMistake(
        `${name} points at ${url?.host || 'another address'}, but recording would send its calls and key to ${baseUrl}. Set providers.${provider}.base-url with --config, or unset ${name}.`,
      );
    }
  }
}
