import { createCipheriv, randomBytes } from 'node:crypto';
import type { Bytes } from '../bytes.ts';
import type { Host } from '../host.ts';
import { MB } from '../limits.ts';
import type { ByteStream } from '../streams.ts';
import { zlib } from '../zlib.ts';
import { bunNetwork } from './network.ts';
import { after } from './timers.ts';
import { beginsAtOnce, nextTurn } from './turns.ts';

const CHECK_EVERY_BYTES = 4 * MB;
const MAX_GARBAGE_BYTES = 64 * MB;
/** Below this, Bun's own pace does no harm. */
const SMALL_PROCESS_BYTES = 384 * MB;

/** Bun lets its heap double between collections, which would take full buffers to several times their budget. */
function collector(): (releasedBytes: number) => void {
  let sinceCheck = 0;
  let floor = 0;
  return (releasedBytes) => {
    sinceCheck += releasedBytes;
    if (sinceCheck < CHECK_EVERY_BYTES) return;
    sinceCheck = 0;
    const resident = process.memoryUsage.rss();
    floor = Math.min(floor, resident);
    if (resident < Math.max(SMALL_PROCESS_BYTES, floor + MAX_GARBAGE_BYTES)) return;
    Bun.gc(true);
    floor = process.memoryUsage.rss();
  };
}

export interface BunHost extends Host {
  /** Resolves when no background work is left. */
  idle(): Promise<void>;
}

export function bunHost(log: Host['log']): BunHost {
  let pending = 0;
  let onIdle: (() => void) | undefined;
  const finished = () => {
    if (--pending === 0) onIdle?.();
  };
  return {
    sha256: (data) => Bun.SHA256.hash(data, 'hex'),
    fingerprint,
    ...zlib,
    ...bunNetwork,
    now: Date.now,
    after,
    nextTurn,
    waitUntil(work) {
      pending++;
      work.then(finished);
    },
    idle: () =>
      new Promise((resolve) => {
        onIdle = resolve;
        if (pending === 0) resolve();
      }),
    released: collector(),
    asBody,
    log,
    memoryBytes: 64 * MB,
    bufferBytes: 512 * MB,
  };
}

/** Bun sends longer bytes with a system call for each piece of each header, unless in their request's own turn. */
const CORKED_BYTES = 15 * 1024;

function asBody(bytes: Bytes, request: Request, isAtOnce: boolean): Bytes | ByteStream {
  if (bytes.length <= CORKED_BYTES || (isAtOnce && beginsAtOnce(request))) return bytes;
  return new ReadableStream({
    start(controller) {
      controller.enqueue(bytes);
      controller.close();
    },
  });
}

/** Below this, SHA-256 is the quicker. */
const LONG_BYTES = 8192;

const secret = randomBytes(16);
const nonce = new Uint8Array(12);

/**
 * For long input this is GMAC, which is over ten times as fast as SHA-256. The secret and the tags never leave the
 * process, so nobody can aim at a collision, and one by chance has odds below 2^-100. That is also why one nonce will do.
 */
function fingerprint(bytes: Uint8Array): string {
  if (bytes.length < LONG_BYTES) return Bun.SHA256.hash(bytes, 'base64');
  const mac = createCipheriv('aes-128-gcm', secret, nonce).setAAD(bytes);
  mac.final();
  return mac.getAuthTag().toString('base64');
}
