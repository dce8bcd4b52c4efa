import { type Bytes, toBytes, toText } from '../../bytes.ts';
import type { Host } from '../../host.ts';
import { object, parseJson, string } from '../../json.ts';
import { NEWLINE, toTextForm } from '../stamp.ts';
import { READ_BYTES } from '../store.ts';
import type { Argument, Transport } from './script.ts';

const JSON_BODY = { 'content-type': 'application/json' };
const AS_RESP2 = { 'upstash-response-format': 'resp2' };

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

  async bytes(command: Argument[]): Promise<Bytes> {
    if (this.#options.textOnly) {
      // Such a front encodes the stored text once more to send it back, and that reply must fit too.
      if (command.some(({ length }) => length > (READ_BYTES * 3) / 4)) throw new Error('max request size exceeded');
      const reply = await this.#post('/', asText(command), { ...JSON_BODY, 'upstash-encoding': 'base64' });
      return Uint8Array.fromBase64(string(resultOf(parseJson(toText(reply))))) as Bytes;
    }
    // Bytes can travel only as the whole body of a request, which is the argument after those in the path.
    const isRaw = command.findIndex((argument) => typeof argument !== 'string') === command.length - 1;
    if (!isRaw) return bulkString(await this.#post('/', asText(command), { ...JSON_BODY, ...AS_RESP2 }));
    return bulkString(await this.#post(`/${command.slice(0, -1).join('/')}`, command.at(-1) as Bytes, AS_RESP2));
  }

  async text(command: string[]): Promise<unknown> {
    return resultOf(parseJson(toText(await this.#post('/', JSON.stringify(command), JSON_BODY))));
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

/** As bytes, so that none of the text outlives this call. */
const asText = (command: Argument[]) =>
  toBytes(JSON.stringify(command.map((argument) => (typeof argument === 'string' ? argument : toTextForm(argument)))));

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
