import { createHash } from 'node:crypto';
import { jsonReply } from './reply.ts';
import { tokensIn } from './turn.ts';

/**
 * The vector for one input: always the same, and another for any other model or input. As with OpenAI, the values
 * are short decimals that a 32-bit float only approximates, so the base64 form does not give the float form back.
 */
export function vectorOf(model, input, dimensions = 8) {
  let state =
    createHash('sha256')
      .update(JSON.stringify([model, input]))
      .digest()
      .readInt32LE(0) | 1;
  const vector = [];
  while (vector.length < dimensions) {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    vector.push((state % 1e8 || 1) / 1e9);
  }
  return vector;
}

/** The body that the provider gives for an embeddings request. */
export function embeddingsFor({ model, input, dimensions, encoding_format }) {
  const inputs = Array.isArray(input) && typeof input[0] !== 'number' ? input : [input];
  const encode = (vector) =>
    encoding_format === 'base64' ? Buffer.from(new Float32Array(vector).buffer).toString('base64') : vector;
  const data = inputs.map((one, index) => ({
    object: 'embedding',
    index,
    embedding: encode(vectorOf(model, one, dimensions)),
  }));
  const tokens = inputs.reduce((sum, one) => sum + (tokensIn(one) || 1), 0);
  return { object: 'list', data, model, usage: { prompt_tokens: tokens, total_tokens: tokens } };
}

export const embeddings = (body) => jsonReply(embeddingsFor(body));
