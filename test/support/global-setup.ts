import { scratchFolder } from './scratch.ts';
import { buildWorker } from './worker-bundle.ts';

/** Builds the Worker once for all test files. */
export default async function setup() {
  const folder = scratchFolder();
  process.env.REPRISE_WORKER_BUNDLE = await buildWorker(folder.path);
  return folder.remove;
}
