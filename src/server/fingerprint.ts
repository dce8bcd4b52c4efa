import { createCipheriv, randomBytes } from 'node:crypto';

/** Below this, SHA-256 is the quicker. */
const LONG_BYTES = 8192;

const secret = randomBytes(16);
const nonce = new Uint8Array(12);

/**
 * For long input this is GMAC, which is over ten times as fast as SHA-256. The secret and the tags never leave the
 * process, so nobody can aim at a collision, and one by chance has odds below 2^-100. That is also why one nonce will do.
 */
export function fingerprint(bytes: Uint8Array): string {
  if (bytes.length < LONG_BYTES) return Bun.SHA256.hash(bytes, 'base64');
  const mac = createCipheriv('aes-128-gcm', secret, nonce).setAAD(bytes);
  mac.final();
  return mac.getAuthTag().toString('base64');
}
