import { type Bytes, toBytes } from '../../bytes.ts';

/** A Lua script that answers with one string, the form of binary reply that Upstash documents. */
export class Script {
  readonly #source: string;
  #sha1?: string;

  constructor(source: string) {
    this.#source = source;
  }

  async run(transport: Transport, keys: string[], args: Argument[]): Promise<Bytes> {
    this.#sha1 ??= new Uint8Array(await crypto.subtle.digest('SHA-1', toBytes(this.#source))).toHex();
    const tail = [String(keys.length), ...keys, ...args];
    try {
      return await transport.bytes(['EVALSHA', this.#sha1, ...tail]);
    } catch (error) {
      // Redis forgets its scripts when it restarts.
      if (!String(error).includes('NOSCRIPT')) throw error;
      await transport.text(['SCRIPT', 'LOAD', this.#source]);
      return transport.bytes(['EVALSHA', this.#sha1, ...tail]);
    }
  }
}

/** Bytes are always a stored value. */
export type Argument = string | Bytes;

/** A way to reach Redis: TCP or Upstash's REST API. A Redis error is thrown with its own text. */
export interface Transport {
  /** Runs a command whose reply is one string. */
  bytes(command: Argument[]): Promise<Bytes>;
  /** Runs a command whose reply holds only text and numbers. */
  text(command: string[]): Promise<unknown>;
}
