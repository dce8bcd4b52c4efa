import type { Input } from '../../../apis/api.ts';
import type { Bytes } from '../../../bytes.ts';
import { type JsonObject, object, objects } from '../../../json.ts';
import type { VectorHeader } from '../../../store/entry.ts';
import type { Vector } from './scanner.ts';

export interface Part {
  vector: VectorHeader;
  body: Bytes;
}

/** One part per input, in the order of `inputs`. Undefined unless the reply has exactly one vector for each. */
export function split(outline: JsonObject, vectors: Vector[], inputs: Input[]): Part[] | undefined {
  const items = objects(outline.data);
  if (outline.error || items.length !== inputs.length || vectors.length !== inputs.length) return undefined;
  const model = typeof outline.model === 'string' ? outline.model : undefined;
  const shares = shareOut(object(outline.usage), inputs);
  const parts: Part[] = [];
  for (const [place, { index = 0, embedding, object: _kind, ...extra }] of items.entries()) {
    // The provider's `index` says which input this is. Its place in the list does not. Google leaves out a 0.
    const isNew = typeof index === 'number' && index in inputs && !parts[index];
    if (!isNew || embedding !== place) return undefined;
    const { packed, size, bytes } = vectors[place] as Vector;
    const more = JSON.stringify(extra).slice(1, -1) || undefined;
    parts[index] = { vector: { packed, size, model, usage: shares[index], extra: more }, body: bytes };
  }
  return parts;
}

/** Divides each count by input length. Rounding the running total makes the shares add up to it exactly. */
function shareOut(usage: JsonObject, inputs: Input[]): (Record<string, number> | undefined)[] {
  const counts = Object.entries(usage).filter(
    (entry): entry is [string, number] => entry[0].endsWith('tokens') && Number.isInteger(entry[1]),
  );
  if (counts.length === 0) return [];
  const weight = (input: Input) => Math.max(1, input.length);
  const total = inputs.reduce((sum, input) => sum + weight(input), 0);
  let reached = 0;
  return inputs.map((input) => {
    const from = reached;
    reached += weight(input);
    const share = (count: number) => Math.round((count * reached) / total) - Math.round((count * from) / total);
    return Object.fromEntries(counts.map(([name, count]) => [name, share(count)]));
  });
}
