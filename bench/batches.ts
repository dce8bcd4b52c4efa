// Embeddings requests, and the check of their replies.
import { isDeepStrictEqual } from 'node:util';
import { embeddingsFor } from '../test/support/answers/embeddings.ts';
import { check, expectStatus, send } from './client.ts';
import { newLabel, prose } from './prompts.ts';

export const newInputs = (count) => Array.from({ length: count }, () => `${newLabel()} ${prose(400)}`);

export const batchOf = (input, encoding_format, dimensions = 1536) => ({
  model: 'text-embedding-3-large',
  input,
  encoding_format,
  dimensions,
});

export const sendBatch = (host, batch) => send(`${host.base}/v1/embeddings`, JSON.stringify(batch));

/** Checks the count, and a vector in every hundred against what the provider gives for that input alone. */
export function checkVectors(reply, batch) {
  const { data } = JSON.parse(reply.bytes);
  check(data.length === batch.input.length, `${data.length} vectors came for ${batch.input.length} inputs`);
  for (let at = data.length - 1; at >= 0; at -= 100) {
    const [{ embedding }] = embeddingsFor({ ...batch, input: batch.input[at] }).data;
    check(isDeepStrictEqual(data[at].embedding, embedding), `input ${at} got a wrong vector`);
  }
  return reply;
}

export const embed = async (host, batch, expect) =>
  checkVectors(expectStatus(await sendBatch(host, batch), expect), batch);
