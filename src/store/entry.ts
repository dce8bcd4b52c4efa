import type { Cost } from '../apis/api.ts';
import { type Bytes, concat, toBytes, toText } from '../bytes.ts';
import type { Checksum } from '../host.ts';
import { fromTextForm, isNewerFormat, NEWLINE, readStamp, type Stamp, stampLine } from './stamp.ts';

export interface EntryHeader {
  /** Checked on reading, so that a value copied to another key is never served. */
  key: string;
  status: number;
  headers: Record<string, string>;
  createdAt: number;
  expiresAt: number;
  cost: Cost;
  /** Present when the body is the vector of one embeddings input. */
  vector?: VectorHeader;
}

export interface VectorHeader {
  /** The body is a list of numbers, two characters to a byte. Otherwise it is the inside of a JSON string. */
  packed: boolean;
  /** How many numbers, or how many characters of base64. */
  size: number;
  model?: string;
  /** This input's share of each count in its batch's `usage`. */
  usage?: Record<string, number>;
  /** Further members of the provider's item, as JSON without the braces. */
  extra?: string;
}

export interface Entry {
  stamp: Stamp;
  header: EntryHeader;
  body: Bytes;
}

/** The stamp line, then `<CRC-32 in 8 hex digits> <header as JSON>\n`, then the body. The CRC covers all the rest. */
export function encodeEntry({ stamp, header, body }: Entry, crc32: Checksum): Bytes {
  const line = stampLine('b', stamp);
  const json = JSON.stringify(header);
  return concat([toBytes(`${line}${checksum(line, json, body, crc32)} ${json}\n`), body]);
}

export function decodeEntry(key: string, value: Bytes, crc32: Checksum): Entry | 'damaged' | 'newer' {
  const first = readStamp(value);
  if (!first) return isNewerFormat(value) ? 'newer' : 'damaged';
  const { form, stamp, rest } = first;
  const bytes = form === 't' ? fromTextForm(value, stamp, rest) : value;
  const end = bytes?.indexOf(NEWLINE, rest) ?? -1;
  if (!bytes || end < 0 || form === 'l') return 'damaged';

  const second = toText(bytes.subarray(rest, end));
  const json = second.slice(9);
  // A copy: `value` may be a view of a whole batch, which the memory tier must not keep alive.
  const body = new Uint8Array(bytes.subarray(end + 1));
  if (!second.startsWith(`${checksum(stampLine('b', stamp), json, body, crc32)} `)) return 'damaged';
  const header: EntryHeader = JSON.parse(json);
  return header.key === key ? { stamp, header, body } : 'damaged';
}

function checksum(line: string, json: string, body: Bytes, crc32: Checksum): string {
  const head = crc32(line + json);
  return (body.length > 0 ? crc32(body, head) : head).toString(16).padStart(8, '0');
}
