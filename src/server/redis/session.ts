import { createClient, createCluster } from '@redis/client';
import { LOG_KEY, PURGE_CHANNEL } from '../../store/redis/names.ts';
import type { Lane } from '../../store/redis/transport.ts';

const LANES: Lane[] = ['check', 'lookup', 'purge', 'bulk'];

/** The transport does the reconnecting, since a connection can be useless without being closed. The guard has the deadlines. */
const OPTIONS = {
  RESP: 2,
  disableOfflineQueue: true,
  disableClientInfo: true,
  commandOptions: { timeout: undefined },
  socket: { reconnectStrategy: false },
} as const;

const newClient = (url: string) => createClient({ ...OPTIONS, url });

export type NodeClient = ReturnType<typeof newClient>;
export type SendOptions = Parameters<NodeClient['sendCommand']>[1];

/** One lane's connections. */
export interface Connections {
  send<T>(key: string, command: (string | Buffer)[], options?: SendOptions): Promise<T>;
  clientFor(key: string): NodeClient | Promise<NodeClient>;
  /** In a fixed order. */
  primaries(): Promise<NodeClient[]>;
}

export interface PurgeListener {
  purged(generation: number): void;
  /** Whatever was published while unsubscribed is lost. */
  subscribed(now: boolean): void;
}

/** The connections to one state of a Redis or a cluster. After a failover another session takes its place. */
export class Session {
  readonly lanes = {} as Record<Lane, Connections>;
  isCluster = false;
  /** A cluster's primaries. The node in the URL may be the one that fails. */
  addresses: string[] = [];
  readonly #url: string;
  readonly #onError: (error: unknown) => void;
  readonly #clients = new Set<{ isOpen: boolean; destroy(): void }>();
  #isClosed = false;

  constructor(url: string, onError: (error: unknown) => void) {
    this.#url = url;
    this.#onError = onError;
  }

  /** @param addresses those of the session before. */
  async open(addresses: string[]): Promise<void> {
    let hasNodes = addresses.length > 0;
    this.isCluster = hasNodes;
    if (!hasNodes) {
      const client = await this.#connect(this.#url);
      this.lanes.check = direct(client);
      const across = client.sendCommand(['EXISTS', LOG_KEY, `${LOG_KEY}:other`]);
      this.isCluster = await across.then(
        () => false,
        (error) => /CROSSSLOT|CLUSTERDOWN/.test(String(error)) || Promise.reject(error),
      );
      // Behind a proxy, such as Azure's enterprise policy, a cluster has slots and only one address.
      hasNodes = this.isCluster && (await client.clusterSlots().then(Boolean, () => false));
      if (hasNodes) client.destroy();
    }
    const opening = LANES.map(async (lane) => {
      if (hasNodes) this.lanes[lane] = await this.#cluster(addresses);
      else this.lanes[lane] ??= direct(await this.#connect(this.#url));
    });
    await Promise.all(opening);
  }

  /** A cluster passes a message to all its nodes, and the log's own primary has it first. */
  async subscribe(onPurge: PurgeListener['purged']): Promise<void> {
    const client = await this.#connected((await this.lanes.check.clientFor(LOG_KEY)).duplicate());
    try {
      await client.subscribe(PURGE_CHANNEL, (generation) => onPurge(Number(generation)));
    } catch (error) {
      if (client.isOpen) client.destroy();
      this.#clients.delete(client);
      throw error;
    }
  }

  close(): void {
    this.#isClosed = true;
    for (const client of this.#clients) if (client.isOpen) client.destroy();
  }

  #connect(url: string): Promise<NodeClient> {
    return this.#connected(newClient(url));
  }

  async #connected<Client extends NodeClient | ReturnType<typeof newCluster>>(client: Client): Promise<Client> {
    if (this.#isClosed) throw new Error('closed');
    this.#clients.add(client);
    for (const event of ['error', 'node-error']) client.on(event, this.#onError);
    await client.connect();
    return client;
  }

  async #cluster(addresses: string[]): Promise<Connections> {
    const cluster = await this.#connected(newCluster(this.#url, addresses));
    this.addresses = cluster.masters.map(({ host, port }) => `${host.includes(':') ? `[${host}]` : host}:${port}`);
    const inOrder = () => cluster.masters.toSorted((a, b) => a.address.localeCompare(b.address));
    return {
      send: (key, command, options) => cluster.sendCommand(key, false, command, options),
      clientFor: (key) => cluster.getNodeClientForKey(key) as Promise<NodeClient>,
      primaries: () => Promise.all(inOrder().map((node) => cluster.nodeClient(node) as Promise<NodeClient>)),
    };
  }
}

const direct = (client: NodeClient): Connections => ({
  send: (_key, command, options) => client.sendCommand(command, options),
  clientFor: () => client,
  primaries: async () => [client],
});

function newCluster(url: string, addresses: string[]) {
  const { protocol, host, hostname, username, password } = new URL(url);
  // Managed nodes go by addresses of their own, and show the certificate of the cluster's name.
  const tls = protocol === 'rediss:' && { tls: true, ...(/[a-z]$/i.test(hostname) && { servername: hostname }) };
  return createCluster({
    RESP: OPTIONS.RESP,
    commandOptions: OPTIONS.commandOptions,
    rootNodes: [...new Set([host, ...addresses])].map((address) => ({ url: `${protocol}//${address}` })),
    defaults: {
      ...OPTIONS,
      username: decodeURIComponent(username) || undefined,
      password: decodeURIComponent(password) || undefined,
      socket: { ...OPTIONS.socket, ...tls } as typeof OPTIONS.socket,
    },
    // So that a primary that is down keeps nobody from the others.
    minimizeConnections: true,
  });
}
