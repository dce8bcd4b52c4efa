import type { VectorHeader } from '../../store/entry.ts';
import type { Finding } from '../tiers.ts';

/**
 * The model behind a name can change: a deployment is swapped, an alias moves. Vectors of two models in one reply would
 * spoil an index without a sign, so a reply is built only from vectors that agree in model and size.
 */
export function agree(vectors: readonly (VectorHeader | undefined)[]): boolean {
  const [first] = vectors;
  return vectors.every((vector) => vector?.model === first?.model && vector?.size === first?.size);
}

/** Has every entry that was found fetched again, and replaced. */
export function outdate(findings: Map<string, Finding>): void {
  for (const [key, { kept }] of findings) if (kept) findings.set(key, { outdated: true });
}
