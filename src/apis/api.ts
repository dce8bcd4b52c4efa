import type { JsonObject } from '../json.ts';

export interface Usage {
  /** All input tokens, the two kinds below included. */
  input: number;
  output: number;
  cacheRead?: number;
  cacheWrite?: number;
}

/** What a request says about the answer it expects. */
export interface Traits {
  model: string;
  /** The answer comes as server-sent events. */
  stream: boolean;
  wantsJson?: boolean;
  /** How the answer depends on more than the request. */
  reach?: Reach;
}

/** `stateful` changes something at the provider, `live` reads the world, `grounded` may not be cached by its terms. */
export type Reach = 'stateful' | 'live' | 'grounded';

export type Finish = 'done' | 'limit' | 'refused' | 'unknown';

export interface Choice {
  finish?: Finish;
  /** There is something other than white space or reasoning. */
  output: boolean;
  toolCall: boolean;
}

/** A reply in terms that every API shares. `verdict.ts` decides from it. */
export interface Reading {
  choices: Choice[];
  usage?: Usage;
  failed?: boolean;
  /** Whether the event that closes a stream has come. Absent if the API has none. */
  ended?: boolean;
}

export interface Api {
  name: string;
  /** Matches the end of a POST path. */
  path: RegExp;
  /** Top-level fields that the model reads. Bare names in `exclude-fields` do not reach them. */
  content: readonly string[];
  /** Fields that neither steer the answer nor come back in it, as paths from the top. */
  volatile: readonly string[];
  /** Top-level fields that come back in the answer. Nothing strips them. */
  echoed?: readonly string[];
  /** `stream: false` means the same as no `stream`. */
  hasStreamFlag?: boolean;
  /** A reply that is not a stream is audio. */
  binary?: boolean;
  describe(body: JsonObject, path: string, query: string): Traits;
  /** @param documents the JSON reply alone, or the data of each event. `[DONE]` arrives as `DONE`. */
  read(documents: JsonObject[]): Reading;
  /** The proxy's own errors in the shape that this API's SDKs read. OpenAI's shape if absent. */
  errorBody?(error: { status: number; type: string; code: string; message: string }): JsonObject;
}

export const DONE: JsonObject = Object.freeze({});
