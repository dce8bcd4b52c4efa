import { join } from 'node:path';
import { OFFLINE_WRANGLER_ENV, WRANGLER } from '../../scripts/wrangler.ts';
import { launch } from './processes.ts';
import { scratchFolder } from './scratch.ts';

/** Builds the Worker into `folder`, exactly as a deployment would, and returns the path of its main module. */
export async function buildWorker(folder) {
  const args = [WRANGLER, 'deploy', '--dry-run', '--outdir', folder];
  const { code, output } = await launch(process.execPath, args, { env: OFFLINE_WRANGLER_ENV }).exited;
  if (code !== 0) throw new Error(`The Worker does not build:\n${output}`);
  return join(folder, 'index.js');
}

let built;

/** The bundle that the test run's global setup made, or else one built once for this process. */
export function workerBundle() {
  built ??= process.env.REPRISE_WORKER_BUNDLE;
  if (!built) {
    const folder = scratchFolder();
    process.on('exit', folder.remove);
    built = buildWorker(folder.path);
  }
  return built;
}
