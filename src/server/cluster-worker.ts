// The entry point of each process that `--workers` starts.
import { loadConfig } from '../config/config.ts';
import { Announcements, type Message } from './cluster.ts';
import { type InstanceOptions, startInstance } from './instance.ts';
import { outliveLogReaders } from './output.ts';
import { drainOnSignal } from './stop-signal.ts';

outliveLogReaders();
const options: InstanceOptions = JSON.parse(process.argv[2] as string);
const { app, host } = await drainOnSignal(startInstance(loadConfig(process.env), options));
const send = (message: Message) => void process.send?.(message);
const announcements = new Announcements();

host.announcePurge = () => announcements.announce(send);
process.on('message', (message: Message) => {
  if (message.type === 'heard') announcements.heard(message.id);
  if (message.type !== 'purged') return;
  app.mirror.distrust();
  send({ type: 'heard', id: message.id });
});
send({ type: 'ready' });
