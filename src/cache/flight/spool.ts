import type { Cost } from '../../apis/api.ts';
import { hasText } from '../../apis/reading.ts';
import { type Bytes, concat, toText } from '../../bytes.ts';
import { MAX_CACHED_BYTES } from '../../limits.ts';
import type { ByteReader } from '../../streams.ts';
import type { Claim } from '../buffers.ts';
import { BEAT_MS, type Heartbeat } from '../waiting.ts';

/** `short`: the provider closed a stream cleanly before its end. Only the leader, whose call it was, sees that as is. */
type SpoolEnding = 'complete' | 'short' | 'broken';

/** A linked list, so that what every reader has passed is freed as soon as `#first` lets go. */
interface Block {
  bytes: Bytes;
  /** The offset of its first byte in the answer. */
  start: number;
  next?: Block;
}

interface Reader {
  /** Absent once the reader has left or been cut off. */
  block?: Block;
  offset: number;
}

const MIN_BLOCK_BYTES = 2048;
const MAX_BLOCK_BYTES = 32 * 1024;
/** Once overflowed, the provider is read only this far ahead of the fastest reader. */
const READ_AHEAD_BYTES = 32 * 1024;
const MAX_LAG_BYTES = MAX_CACHED_BYTES;
/** A follower is cut off from a stream that has said nothing for this long. */
const MAX_SILENCE_MS = 5 * 60_000;

const KEEP_ALIVE_LINE = /^(:.*|event: ?(ping|keepalive)|data: ?\{\s*"type": ?"(ping|keepalive)".*)$/gm;
/** Only a short chunk can be one, and a longer `data:` line shows by its first byte that it is not. */
const isKeepAlive = (chunk: Uint8Array) =>
  chunk.length < 512 &&
  (chunk[0] !== 0x64 || chunk.length < 80) &&
  !hasText(toText(chunk).replace(KEEP_ALIVE_LINE, ''));

/**
 * An answer as it arrives: append-only, with each reader at its own place. Chunks are copied into blocks, because a
 * runtime's chunk may be a view of a buffer many times its size.
 */
export class Spool {
  /** Why the answer is not kept: its beginning is gone, and nobody new can read it. */
  overflow?: 'too-large' | 'buffers-full';
  ending?: SpoolEnding;
  /** Of the provider call, once that has ended. */
  cost?: Cost;
  /** The size of the answer when it last had more to say than that the provider is alive. */
  progress = 0;

  readonly #heartbeat: Heartbeat;
  readonly #claim: Claim;
  readonly #readers = new Set<Reader>();
  #last: Block = { bytes: new Uint8Array(), start: 0 };
  #first?: Block = this.#last;
  #size = 0;
  #progressBeat = 0;

  constructor(heartbeat: Heartbeat, claim: Claim) {
    this.#heartbeat = heartbeat;
    this.#claim = claim;
  }

  get hasBeginning(): boolean {
    return this.#first !== undefined;
  }

  get hasReaders(): boolean {
    return this.#readers.size > 0;
  }

  get wantsMore(): boolean {
    return !this.hasReaders || this.#readers.values().some(({ offset }) => this.#size - offset < READ_AHEAD_BYTES);
  }

  append(chunk: Uint8Array): void {
    const used = this.#size - this.#last.start;
    const fits = this.#last.bytes.length - used;
    this.#last.bytes.set(chunk.length > fits ? chunk.subarray(0, fits) : chunk, used);
    if (chunk.length > fits) this.#addBlock(chunk.subarray(fits));
    this.#size += chunk.length;
    if (this.#size > MAX_CACHED_BYTES) this.#letGo('too-large');
    if (!isKeepAlive(chunk)) [this.progress, this.#progressBeat] = [this.#size, this.#heartbeat.beats];
    this.#heartbeat.wake();
  }

  /** The whole answer, for its entry. The blocks then last only as long as their readers need them. */
  take(): Bytes | undefined {
    const blocks: Uint8Array[] = [];
    for (let block = this.#first; block; block = block.next) blocks.push(this.#filled(block, block.start));
    this.#first = undefined;
    return this.overflow ? undefined : concat(blocks);
  }

  end(ending: SpoolEnding, cost?: Cost): void {
    this.ending ??= ending;
    this.cost ??= cost;
    this.#heartbeat.wake();
  }

  /** Reads from the first byte, so it needs `hasBeginning`. */
  open(role: 'leader' | 'follower'): ByteReader {
    const reader: Reader = { block: this.#first, offset: 0 };
    this.#readers.add(reader);
    const hasNews = () => !reader.block || reader.offset < this.#size || this.ending;
    const isSilent = () =>
      role === 'follower' && (this.#heartbeat.beats - this.#progressBeat) * BEAT_MS > MAX_SILENCE_MS;
    const read = async () => {
      if (!hasNews()) await this.#heartbeat.until(() => hasNews() || isSilent());
      if (reader.block && reader.offset < this.#size && !isSilent())
        return { value: this.#advance(reader, reader.block) };
      const isWhole = reader.block && reader.offset === this.#size;
      this.#drop(reader);
      if (isWhole && (this.ending === 'complete' || (this.ending === 'short' && role === 'leader'))) return {};
      throw new Error('cut off');
    };
    return { read, cancel: async () => this.#drop(reader) };
  }

  #addBlock(rest: Uint8Array): void {
    const start = this.#last.start + this.#last.bytes.length;
    // A quarter of what there is, so that at most a fifth of a spool is empty.
    const roomy = Math.max(rest.length, MIN_BLOCK_BYTES, Math.min(start >> 2, MAX_BLOCK_BYTES));
    if (!this.overflow && !this.#claim.resize(start + roomy, 'entry')) this.#letGo('buffers-full');
    const length = this.overflow ? Math.max(rest.length, MIN_BLOCK_BYTES) : roomy;
    const block = { bytes: new Uint8Array(length), start };
    block.bytes.set(rest);
    this.#last.next = block;
    this.#last = block;
    if (this.overflow) this.#keepForReaders(start + length);
  }

  #letGo(reason: Spool['overflow']): void {
    this.overflow ??= reason;
    this.#first = undefined;
  }

  /** Claims only what the slowest reader has yet to read. The fastest sets the pace, so it is never cut off. */
  #keepForReaders(end: number): void {
    const offsets = () => Array.from(this.#readers, ({ offset }) => offset);
    const fastest = Math.max(...offsets());
    for (const reader of this.#readers) if (fastest - reader.offset > MAX_LAG_BYTES) this.#drop(reader);
    this.#claim.resize(end - Math.min(end, ...offsets()), 'held');
  }

  #filled({ bytes, start }: Block, from: number): Uint8Array {
    return bytes.subarray(from - start, this.#size - start);
  }

  #advance(reader: Reader, from: Block): Uint8Array {
    let block = from;
    while (block.next && block.next.start <= reader.offset) block = block.next;
    const chunk = this.#filled(block, reader.offset);
    reader.block = block;
    reader.offset += chunk.length;
    if (this.overflow) this.#heartbeat.wake();
    return chunk;
  }

  #drop(reader: Reader): void {
    reader.block = undefined;
    this.#readers.delete(reader);
    this.#heartbeat.wake();
  }
}
