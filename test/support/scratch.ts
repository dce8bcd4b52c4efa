import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** A new empty folder outside the checkout. Its owner calls `remove`. */
export function scratchFolder() {
  const path = mkdtempSync(join(tmpdir(), 'reprise-'));
  return { path, remove: () => rmSync(path, { recursive: true, force: true, maxRetries: 3 }) };
}
