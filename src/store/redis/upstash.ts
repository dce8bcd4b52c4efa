import { type Bytes, toBytes, toText } from '../../bytes.ts';
import type { Host } from '../../host.ts';
import { list, object, parseJson, string } from '../../json.ts';
import { NEWLINE, toTextForm } from '../stamp.ts';
import { READ_BYTES, type Write } from '../store.ts';
import type { Transport } from './transport.ts';

const JSON_BODY = { 'content-type': 'application/json' };

interface Options {
  url: string;
  token: string;
  /** For a front that lacks the two binary forms. */
  textOnly: boolean;
  fetch: Host['fetch'];
}

/** Upstash's REST API, on plain `fetch`: its client library cannot carry bytes, and quotes values in its errors. */
export class UpstashTransport implements Transport {
  readonly #options: Options;

  constructor(options: Options) {
    this.#options = options;
  }

  async bytes(command: string[]): Promise<Bytes> {
    const body = JSON.stringify(command);
    if (this.#options.textOnly) {
      const reply = await this.#post('/', body, { ...JSON_BODY, 'upstash-encoding': 'base64' });
      return Uint8Array.fromBase64(string(resultOf(parseJson(toText(reply))))) as Bytes;
    }
    return bulkString(await this.#post('/', body, { ...JSON_BODY, 'upstash-response-format': 'resp2' }));
  }

  async text(command: string[]): Promise<unknown> {
    return resultOf(parseJson(toText(await this.#post('/', JSON.stringify(command), JSON_BODY))));
  }

  async set(writes: readonly Write[]): Promise<void> {
    const [only] = writes;
    // Bytes can travel only as the whole body of a request, so a batch goes as text.
    if (only && writes.length === 1 && !this.#options.textOnly) {
      const reply = await this.#post(`/set/${only.key}?EX=${seconds(only)}`, only.value, {});
      resultOf(parseJson(toText(reply)));
      return;
    }
    // A text-only front encodes the stored text once more to send it back, and that reply must fit too.
    if (this.#options.textOnly && only && only.value.length > (READ_BYTES * 3) / 4)
      throw new Error('max request size exceeded');
    const replies = parseJson(toText(await this.#post('/pipeline', pipelineOf(writes), JSON_BODY)));
    (Array.isArray(replies) ? list(replies) : [replies]).forEach(resultOf);
  }

  async #post(path: string, body: string | Bytes, headers: Record<string, string>): Promise<Bytes> {
    const { url, token, fetch } = this.#options;
    const response = await fetch(url + path, {
      method: 'POST',
      headers: { ...headers, authorization: `Bearer ${token}` },
      body,
      redirect: 'manual',
    });
    const reply = new Uint8Array(await response.arrayBuffer());
    if (response.status !== 200) throw new Error(`HTTP ${response.status} ${toText(reply.subarray(0, 200))}`);
    return reply;
  }
}

/** `EX` is the only expiry that Upstash documents for the binary form. The entry's own header has the exact time. */
const seconds = ({ ttlMs }: Write) => String(Math.ceil(ttlMs / 1000));

/** As bytes, so that none of the text outlives this call. */
const pipelineOf = (writes: readonly Write[]) =>
  toBytes(JSON.stringify(writes.map((write) => ['SET', write.key, toTextForm(write.value), 'EX', seconds(write)])));

function resultOf(reply: unknown): unknown {
  const { result, error } = object(reply);
  if (result === undefined) throw new Error(string(error) || 'the reply has no result');
  return result;
}

/** Reads `$<length>\r\n<bytes>\r\n`. An error may come as `-ERR …` or as JSON. */
function bulkString(reply: Bytes): Bytes {
  const start = reply.indexOf(NEWLINE) + 1;
  const first = toText(reply.subarray(0, Math.min(start || reply.length, 200)));
  if (first.startsWith('-') || first.startsWith('{"error"')) throw new Error(first);
  if (!first.startsWith('$')) throw new Error('the reply is not RESP2');
  const end = start + Number(first.slice(1));
  if (end + 2 !== reply.length) throw new Error('the reply was cut short');
  return reply.subarray(start, end);
}
