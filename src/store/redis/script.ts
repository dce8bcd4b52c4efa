import { type Bytes, toBytes } from '../../bytes.ts';
import type { Transport } from './transport.ts';

/** A Lua script that answers with one string, the form of binary reply that Upstash documents. */
export class Script {
  readonly #source: string;
  #sha1?: string;

  constructor(source: string) {
    this.#source = source;
  }

  async run(transport: Transport, keys: string[], args: string[]): Promise<Bytes> {
    this.#sha1 ??= new Uint8Array(await crypto.subtle.digest('SHA-1', toBytes(this.#source))).toHex();
    const tail = [String(keys.length), ...keys, ...args];
    try {
      return await transport.bytes(['EVALSHA', this.#sha1, ...tail]);
    } catch (error) {
      // Redis forgets its scripts when it restarts.
      if (!String(error).includes('NOSCRIPT')) throw error;
      return transport.bytes(['EVAL', this.#source, ...tail]);
    }
  }
}
