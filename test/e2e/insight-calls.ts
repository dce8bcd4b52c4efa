import { send } from '../support/client.ts';
import { ADMIN_TOKEN } from '../support/hosts.ts';
import { chatAnswer } from './calls.ts';

export const AS_ADMIN = { authorization: `Bearer ${ADMIN_TOKEN}` };

/** A name that would break out of a page, a label or a terminal. */
export const HOSTILE = '<script>alert("x")</script><img src=x onerror=alert(1)>\n"} 1\\\u001b';

export const statsOf = async (host) => (await send(host, { path: '/_admin/stats' }, AS_ADMIN)).json;
export const metricsOf = async (host) => (await send(host, { path: '/metrics' }, AS_ADMIN)).text;

/** A provider script. At gpt-4o's $2.50 and $10 a million, each such answer is worth $0.0075. */
export const METERED = {
  json: { ...chatAnswer({ content: 'Yes.' }), usage: { prompt_tokens: 1000, completion_tokens: 500 } },
};
