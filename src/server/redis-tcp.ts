import { createClient, RESP_TYPES } from '@redis/client';
import type { Bytes } from '../bytes.ts';
import type { Argument, Transport } from '../store/redis/script.ts';
import { PURGE_CHANNEL } from '../store/redis/scripts.ts';

/** How long a start waits for the first connection. Without it, the first requests would miss for no reason. */
const FIRST_CONNECTION_MS = 300;
const AS_BYTES = { typeMapping: { [RESP_TYPES.BLOB_STRING]: Buffer } };

/** A client that keeps reconnecting, and meanwhile fails commands at once instead of queueing them. */
function reconnectingClient(url: string) {
  return createClient({
    url,
    RESP: 2,
    disableOfflineQueue: true,
    disableClientInfo: true,
    // The guard has the deadlines.
    commandOptions: { timeout: undefined },
    socket: { reconnectStrategy: (attempts) => Math.min(50 * (attempts + 1), 500) },
  });
}

export class TcpTransport implements Transport {
  readonly #client: ReturnType<typeof reconnectingClient>;
  /** Says more than "the client is offline": a refused password, say. */
  #connectionError: unknown = new Error('not connected');

  constructor(url: string) {
    this.#client = reconnectingClient(url);
    this.#client.on('error', (error) => {
      this.#connectionError = error;
    });
  }

  /** Resolves once connected, or once it is clear that this will take a while. */
  connect(): Promise<void> {
    return new Promise((resolve) => {
      setTimeout(resolve, FIRST_CONNECTION_MS);
      this.#client.once('error', () => resolve());
      this.#client.connect().then(
        () => resolve(),
        () => resolve(),
      );
    });
  }

  close(): void {
    this.#client.destroy();
  }

  bytes(command: Argument[]): Promise<Bytes> {
    const asBuffer = ({ buffer, byteOffset, length }: Bytes) => Buffer.from(buffer, byteOffset, length);
    return this.#send(
      command.map((argument) => (typeof argument === 'string' ? argument : asBuffer(argument))),
      AS_BYTES,
    );
  }

  text(command: string[]): Promise<unknown> {
    return this.#send(command);
  }

  #send<T>(command: (string | Buffer)[], options?: typeof AS_BYTES): Promise<T> {
    return this.#client.isReady ? this.#client.sendCommand<T>(command, options) : Promise.reject(this.#connectionError);
  }
}

export interface PurgeListener {
  purged(generation: number): void;
  /** Whatever was published while unsubscribed is lost. */
  subscribed(now: boolean): void;
}

export function subscribeToPurges(url: string, listener: PurgeListener): void {
  const client = reconnectingClient(url);
  const onMessage = (generation: string) => listener.purged(Number(generation));
  client.on('error', () => listener.subscribed(false));
  client.on('ready', () => {
    client.subscribe(PURGE_CHANNEL, onMessage).then(
      () => listener.subscribed(true),
      // A user without the right to subscribe still hears of each purge within a second, from the log.
      () => listener.subscribed(false),
    );
  });
  client.connect().catch(() => listener.subscribed(false));
}
