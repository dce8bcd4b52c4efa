// The entry point of each process that `--workers` starts.
import { Announcements, type Message, type WorkerOrders } from './cluster.ts';
import { readConfig } from './config-file.ts';
import { startInstance } from './instance.ts';
import { drainOnSignal } from './stop-signal.ts';

const { options, configFile }: WorkerOrders = JSON.parse(process.argv[2] as string);
const { cache } = await drainOnSignal(startInstance(readConfig(configFile, process.env), options));
const send = (message: Message) => void process.send?.(message);
const announcements = new Announcements();

cache.host.announcePurge = () => announcements.announce(send);
process.on('message', (message: Message) => {
  if (message.type === 'heard') announcements.heard(message.id);
  if (message.type !== 'purged') return;
  cache.mirror.distrust();
  send({ type: 'heard', id: message.id });
});
send({ type: 'ready' });
