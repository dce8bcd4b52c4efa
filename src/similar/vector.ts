/** Every vector is kept at this size, so that a scan takes the same time and room whatever the model. */
export const DIMENSIONS = 384;

/**
 * Signed bytes, scaled to fill their range. A longer vector is folded with fixed random signs, which keeps distances
 * to within a few percent. Undefined for a vector of zeros.
 */
export function toSignedBytes(values: ArrayLike<number>): Int8Array | undefined {
  const folded = new Float64Array(DIMENSIONS);
  for (let at = 0; at < values.length; at++) {
    const mixed = Math.imul(at ^ (at >>> 5), 0x9e3779b1);
    const sign = at >= DIMENSIONS && Math.imul(mixed ^ (mixed >>> 15), 0x85ebca6b) < 0 ? -1 : 1;
    folded[at % DIMENSIONS] = (folded[at % DIMENSIONS] as number) + sign * (values[at] as number);
  }
  const largest = folded.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
  return largest > 0 && Number.isFinite(largest)
    ? Int8Array.from(folded, (value) => Math.round((127 * value) / largest))
    : undefined;
}

/** Of `query` and the vector that begins at `offset` in `vectors`. */
export function dot(query: Int8Array, vectors: Int8Array, offset: number): number {
  let [even, odd] = [0, 0];
  for (let at = 0, from = offset; at < DIMENSIONS; at += 4, from += 4) {
    even +=
      (query[at] as number) * (vectors[from] as number) + (query[at + 2] as number) * (vectors[from + 2] as number);
    odd +=
      (query[at + 1] as number) * (vectors[from + 1] as number) +
      (query[at + 3] as number) * (vectors[from + 3] as number);
  }
  return even + odd;
}

export const lengthOf = (vector: Int8Array) => Math.sqrt(dot(vector, vector, 0));
