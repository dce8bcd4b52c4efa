import { type Bytes, concat } from '../bytes.ts';
import { MAX_CACHED_BYTES, MB } from '../limits.ts';
import { abortStream, type ByteStream } from '../upstream/streams.ts';
import type { Claim } from './buffers.ts';
import type { Pulse } from './pulse.ts';

/** `cut`: the provider closed a stream cleanly before its end. Only the leader, whose call it was, sees that as is. */
export type Ending = 'complete' | 'cut' | 'failed';

/** A linked list, so that what every reader has passed is freed as soon as `#first` lets go. */
interface Link {
  chunk: Uint8Array;
  /** The offset just past this chunk. */
  end: number;
  next?: Link;
}

interface Reader {
  /** The last chunk sent. Absent once the reader has left or been cut off. */
  at?: Link;
}

/** Once overflowed, the provider is read only this far ahead of the fastest reader. */
const READ_AHEAD_BYTES = MB;
const MAX_LAG_BYTES = MAX_CACHED_BYTES;
const PULL_BYTES = 64 * 1024;

/** An answer as it arrives: append-only, with each reader at its own place. */
export class Spool {
  readonly #pulse: Pulse;
  readonly #claim: Claim;
  readonly #readers = new Set<Reader>();
  #last: Link = { chunk: new Uint8Array(), end: 0 };
  #first?: Link = this.#last;
  #ending?: Ending;

  constructor(pulse: Pulse, claim: Claim) {
    this.#pulse = pulse;
    this.#claim = claim;
  }

  /** The answer is too long to keep: its beginning is gone, and nobody new can read it. */
  get overflowed(): boolean {
    return !this.#first;
  }

  get hasReaders(): boolean {
    return this.#readers.size > 0;
  }

  get wantsMore(): boolean {
    if (!this.overflowed || !this.hasReaders) return true;
    for (const { at } of this.#readers) if (at && this.#last.end - at.end < READ_AHEAD_BYTES) return true;
    return false;
  }

  append(chunk: Uint8Array): void {
    const link = { chunk, end: this.#last.end + chunk.length };
    this.#last.next = link;
    this.#last = link;
    if (this.#first && (link.end > MAX_CACHED_BYTES || !this.#claim.grow(chunk.length))) this.#first = undefined;
    if (this.overflowed) this.#cutLaggards();
    this.#pulse.changed();
  }

  /** Undefined once overflowed. */
  contents(): Bytes | undefined {
    if (!this.#first) return undefined;
    const chunks: Uint8Array[] = [];
    for (let link = this.#first.next; link; link = link.next) chunks.push(link.chunk);
    return concat(chunks);
  }

  end(ending: Ending): void {
    this.#ending ??= ending;
    this.#claim.release();
    this.#pulse.changed();
  }

  /** A stream from the first byte. It must be made by the request that sends it. Undefined once overflowed. */
  open(role: 'leader' | 'follower', signal: AbortSignal, onLeave?: () => void): ByteStream | undefined {
    if (!this.#first) return undefined;
    const reader: Reader = { at: this.#first };
    this.#readers.add(reader);
    const leave = () => {
      this.#drop(reader);
      this.#pulse.changed();
      onLeave?.();
    };
    // workerd may never call `cancel` on a disconnect.
    if (signal.aborted) leave();
    else signal.addEventListener('abort', leave, { once: true });

    let cancelled = false;
    const pull = async (controller: ReadableStreamDefaultController<Uint8Array>) => {
      await this.#pulse.until(() => !reader.at || reader.at.next || this.#ending);
      if (cancelled) return;
      if (reader.at?.next) return controller.enqueue(this.#advance(reader, reader.at));
      const whole = this.#ending === 'complete' || (this.#ending === 'cut' && role === 'leader');
      if (reader.at && whole) controller.close();
      else abortStream(controller, reader.at && "The provider's answer broke off, so its caller was cut off too.");
      leave();
    };
    const cancel = () => {
      cancelled = true;
      leave();
    };
    return new ReadableStream({ pull, cancel }, { highWaterMark: 0 });
  }

  /** A reader that is behind gets many small chunks as one. */
  #advance(reader: Reader, from: Link): Uint8Array {
    const chunks: Uint8Array[] = [];
    let at = from;
    while (at.next && at.end - from.end < PULL_BYTES) {
      at = at.next;
      chunks.push(at.chunk);
    }
    reader.at = at;
    if (this.overflowed) this.#pulse.changed();
    return chunks.length === 1 ? at.chunk : concat(chunks);
  }

  /** The fastest reader sets the pace, so it is never among them. */
  #cutLaggards(): void {
    let lead = 0;
    for (const { at } of this.#readers) lead = Math.max(lead, at?.end ?? 0);
    for (const reader of this.#readers) if (lead - (reader.at?.end ?? 0) > MAX_LAG_BYTES) this.#drop(reader);
  }

  #drop(reader: Reader): void {
    reader.at = undefined;
    this.#readers.delete(reader);
  }
}
