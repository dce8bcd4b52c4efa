import { MB } from '../limits.ts';
import type { ByteStream } from '../upstream/streams.ts';

const MAX_DISCARDED_BYTES = 32 * MB;

/**
 * Reads the rest of a refused body, within a bound. If it is left unread, workerd closes the socket under a caller
 * that is still sending, who then sees a reset and not the refusal.
 */
export async function discard(request: Request, body: ByteStream | null = request.body): Promise<void> {
  if (!body || body.locked || Number(request.headers.get('content-length')) > MAX_DISCARDED_BYTES) return;
  const reader = body.getReader();
  try {
    for (let size = 0; size <= MAX_DISCARDED_BYTES; ) {
      const { value } = await reader.read();
      if (!value) return;
      size += value.length;
    }
  } catch {
    // The caller has left.
  }
}
