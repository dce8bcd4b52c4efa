import type { Api } from './api.ts';
import { chat, completions } from './chat.ts';
import { embeddings } from './embeddings.ts';
import { countContentTokens, embedContent, generateContent } from './gemini.ts';
import { countMessageTokens, isolatedMessages, messages } from './messages.ts';
import { moderations } from './moderations.ts';
import { responses } from './responses.ts';
import { type Route, serviceOn } from './service.ts';
import { speech } from './speech.ts';

/** The first match wins. */
const APIS = [
  chat,
  completions,
  responses,
  embeddings,
  moderations,
  speech,
  isolatedMessages,
  messages,
  countMessageTokens,
  generateContent,
  embedContent,
  countContentTokens,
];

/** Without these in the key, a caller could get another model's answer, or a stream in place of JSON. */
export const ESSENTIAL_FIELDS = ['model', 'stream', 'stream_format', 'encoding_format'];

/** Whether an item of `exclude-fields` names what some API keeps in the key regardless. */
export const isNeverExcluded = (field: string) =>
  ESSENTIAL_FIELDS.includes(field.split('.')[0] as string) || APIS.some(({ content }) => content.includes(field));

/** OpenAI's calls that change state may end like the ones we cache: `/threads/x/responses` is not `/responses`. */
const UNDER_STORED_OBJECT = /\/(threads|conversations|assistants|agents|vector_stores|containers|evals)\/[^/]+\/[^/]/;

/** A configured route comes before a known API: a catalogue's `POST /surveys/1/responses` is a write. */
export function recognise(routes: readonly Route[], method: string, path: string): { api?: Api; route?: Route } {
  const plain = plainPath(path);
  const route = routes.find(({ methods, pattern }) => methods.includes(method) && pattern.test(plain));
  if (route) return { route, api: route.purges.length > 0 ? undefined : serviceOn(route) };
  if (method !== 'POST' || UNDER_STORED_OBJECT.test(plain)) return {};
  return { api: APIS.find((api) => api.path.test(plain)) };
}

/** The path as a server would route it: escapes undone, and no doubled or trailing slash. */
export function plainPath(path: string): string {
  if (!path.includes('%') && !path.includes('//') && !path.endsWith('/')) return path;
  return path
    .replace(/(%[0-9a-f]{2})+/gi, (escapes) => new URLSearchParams(`=${escapes}`).get('') ?? '')
    .replace(/\/+/g, '/')
    .replace(/\/$/, '');
}
