import { type JsonObject, list, objects } from '../json.ts';
import type { Api } from './api.ts';
import { modelName } from './model-name.ts';
import { hasWebLink } from './reach.ts';
import { hasText, openAiUsage, result } from './reading.ts';

export type EmbeddingInput = string | number[];

const MAX_INPUTS = 2048;

export const embeddings: Api = {
  name: 'embeddings',
  path: /\/embeddings$/,
  content: ['input', 'messages'],
  volatile: ['user'],
  describe: (body, path) => ({
    model: modelName(body, path),
    stream: false,
    reach: hasWebLink(body.input) ? 'live' : undefined,
  }),
  read([reply]) {
    const data = objects(reply?.data);
    const whole = data.length > 0 && data.every(({ embedding }) => hasText(embedding) || list(embedding).length > 0);
    return result(whole, openAiUsage(reply?.usage));
  },
};

const isTokens = (value: unknown): value is number[] =>
  Array.isArray(value) && value.length > 0 && value.every(Number.isInteger);

/** The inputs of a request, if each has a vector that does not depend on the others. */
export function separateInputs({ input, late_chunking }: JsonObject): EmbeddingInput[] | undefined {
  // Jina's late chunking embeds each input in the context of its batch.
  if (late_chunking) return undefined;
  if (typeof input === 'string' || isTokens(input)) return [input];
  if (!Array.isArray(input) || input.length === 0 || input.length > MAX_INPUTS) return undefined;
  return input.every((item) => typeof item === 'string') || input.every(isTokens) ? input : undefined;
}
