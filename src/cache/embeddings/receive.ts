import { concat } from '../../bytes.ts';
import { MAX_CACHED_BYTES } from '../../limits.ts';
import type { Body } from '../../upstream/forward.ts';
import { type ByteReader, resume } from '../../upstream/streams.ts';
import type { Flight } from '../flight.ts';
import { type Vector, VectorScanner } from './scanner.ts';

export interface Received {
  /** Undefined if the reply could not be taken apart. */
  outline: unknown;
  vectors: Vector[];
  /** The reply as it came, unless it was too long to hold beside its vectors. */
  original?: Body;
}

/** Reads a provider's embeddings reply. Throws if it breaks off. */
export async function receive(source: ByteReader, flight: Flight): Promise<Received> {
  const scanner = new VectorScanner();
  let held: Uint8Array[] | undefined = [];
  let size = 0;
  for (let { value } = await source.read(); value; { value } = await source.read()) {
    flight.heardFromProvider();
    held?.push(value);
    if (!scanner.feed(value)) {
      if (!held) await source.cancel();
      return { outline: undefined, vectors: [], original: held && resume(held, source) };
    }
    size += value.length;
    if (size > MAX_CACHED_BYTES) held = undefined;
  }
  return { outline: scanner.outline(), vectors: scanner.vectors, original: held && concat(held) };
}
