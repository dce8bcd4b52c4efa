export const BUILT_IN_PROVIDERS: Record<string, Record<string, unknown>> = {
  openai: {
    'base-url': 'https://api.openai.com',
    'exclude-fields': ['request_id', 'user_session_id', 'created_at'],
  },
  deepseek: {
    'base-url': 'https://api.deepseek.com',
    'ttl-minutes': 180,
    'exclude-fields': ['generation_id', 'client_timestamp', 'trace_id'],
  },
  anthropic: { 'base-url': 'https://api.anthropic.com' },
  gemini: { 'base-url': 'https://generativelanguage.googleapis.com' },
};

/** What an SDK's base URL needs after the provider's name. The other SDKs add their own version. */
export const SDK_PATH: Record<string, string> = { openai: '/v1' };
