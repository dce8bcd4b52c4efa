// Real services, for whoever has them. Each is used only if its variables are set, and none has a default.
const { env } = process;

export const LIVE = {
  upstash: env.LIVE_UPSTASH_URL && { url: env.LIVE_UPSTASH_URL, token: env.LIVE_UPSTASH_TOKEN },
  /** A deployed Reprise, as an SDK's base URL. */
  proxyUrl: env.LIVE_REPRISE_URL,
  /** An OpenAI-compatible provider, without `/v1`. */
  providerUrl: env.LIVE_PROVIDER_URL,
  apiKey: env.LIVE_API_KEY,
  model: env.LIVE_MODEL,
};
