import { type Bytes, concat } from '../bytes.ts';

export type ByteStream = ReadableStream<Uint8Array>;
export type ByteReader = Pick<ReadableStreamDefaultReader<Uint8Array>, 'cancel'> & {
  read(): Promise<{ done: boolean; value?: Uint8Array }>;
};

/**
 * Aborts the connection that a stream feeds. A clean close would pass for a whole answer with most SDKs. Runtimes log
 * the reason, so it is never the error of a `fetch`, which quotes a URL that may hold a key.
 */
export const abortStream = (controller: ReadableStreamDefaultController<Uint8Array>, reason?: string) =>
  controller.error(reason);

/** What has already been read, then the rest as the consumer asks for it. */
export function resume(held: Uint8Array[], reader: ByteReader): ByteStream {
  return new ReadableStream<Uint8Array>(
    {
      async pull(controller) {
        try {
          const chunk = held.shift() ?? (await reader.read()).value;
          if (chunk) controller.enqueue(chunk);
          else controller.close();
        } catch {
          abortStream(controller);
        }
      },
      cancel: () => reader.cancel().catch(() => {}),
    },
    { highWaterMark: 0 },
  );
}

/** Reads a stream whole while `accepts` says so. Otherwise gives it back, with nothing lost. */
export async function readWhile(stream: ByteStream, accepts: (chunk: number, total: number) => boolean) {
  const reader: ByteReader = stream.getReader();
  const held: Uint8Array[] = [];
  let total = 0;
  for (let { value } = await reader.read(); value; { value } = await reader.read()) {
    held.push(value);
    total += value.length;
    if (!accepts(value.length, total)) return resume(held, reader);
  }
  return concat(held) satisfies Bytes;
}
