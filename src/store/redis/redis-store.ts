import { toText } from '../../bytes.ts';
import { keysAmong } from '../../targets.ts';
import { NEWLINE } from '../stamp.ts';
import {
  type KeyQuery,
  type LogUpdate,
  newLogId,
  type Position,
  type Slot,
  type Store,
  SWEEP_STEP,
  type Write,
} from '../store.ts';
import type { Transport } from './script.ts';
import { ERASE, EXTEND_LEASE, PURGE, READ, WRITE } from './scripts.ts';

const LOG_KEY = 'reprise:purges';
const entryKey = (key: string) => `reprise:entry:${key}`;
const logArguments = (known: Position) => [known.log, String(known.generation), newLogId()];

export class RedisStore implements Store {
  readonly #transport: Transport;
  readonly #now: () => number;

  constructor(transport: Transport, now: () => number) {
    this.#transport = transport;
    this.#now = now;
  }

  async read(queries: readonly KeyQuery[], known: Position) {
    const keys = [LOG_KEY];
    const args = logArguments(known);
    for (const { key, targets, owner } of queries) {
      keys.push(entryKey(key));
      args.push(targets.join(' '), owner ?? '');
    }
    const reply = await READ.run(this.#transport, keys, args);

    let offset = reply.indexOf(NEWLINE, reply.indexOf(NEWLINE) + 1) + 1;
    const [update = '', words] = toText(reply.subarray(0, offset)).split('\n');
    const slots = (words ? words.split(' ') : []).map((word): Slot => {
      if (word === '-') return { state: 'absent' };
      if (word === '+') return { state: 'leased' };
      if (word.startsWith('@')) return { state: 'busy', owner: word.slice(1) };
      const start = offset;
      offset += Number(word);
      return { state: 'value', value: reply.subarray(start, offset) };
    });
    return { update: parseUpdate(update), slots };
  }

  async write(writes: readonly Write[]) {
    const args = writes.flatMap(({ ttlMs, value }) => [String(Math.ceil(ttlMs)), value]);
    await WRITE.run(
      this.#transport,
      writes.map(({ key }) => entryKey(key)),
      args,
    );
  }

  async remove(key: string) {
    await this.#transport.text(['DEL', entryKey(key)]);
  }

  async extendLease(key: string, owner: string, ms: number) {
    await EXTEND_LEASE.run(this.#transport, [entryKey(key)], [owner, String(Math.ceil(ms))]);
  }

  async purge(targets: readonly string[], known: Position, retainMs: number) {
    const keys = [LOG_KEY, ...keysAmong(targets).map(entryKey)];
    const args = [...logArguments(known), String(Math.floor(this.#now())), String(Math.ceil(retainMs)), ...targets];
    return parseUpdate(toText(await PURGE.run(this.#transport, keys, args)));
  }

  async sweep(cursor: string | undefined, known: Position) {
    const scan = ['SCAN', cursor ?? '0', 'MATCH', entryKey('*'), 'COUNT', String(SWEEP_STEP)];
    const [next, keys] = (await this.#transport.text(scan)) as [string | number, string[]];
    const erased = Number(toText(await ERASE.run(this.#transport, [LOG_KEY, ...keys], logArguments(known))));
    return { erased, cursor: String(next) === '0' ? undefined : String(next) };
  }
}

function parseUpdate(line: string): LogUpdate {
  const [log = '', generation, from, ...records] = line.trim().split(' ');
  if (!/^\d+$/.test(log) || from === undefined) throw new Error('ERR the reply is not from our script');
  const purged: LogUpdate['purged'] = [];
  for (let at = 0; at < records.length; at += 2) purged.push([records[at] as string, Number(records[at + 1])]);
  return { log, generation: Number(generation), from: Number(from), purged };
}
