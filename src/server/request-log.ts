import { styleText } from 'node:util';
import type { CacheEvent, Report } from '../events.ts';

export type LogFormat = 'tidy' | 'json' | 'none';

type RequestEvent = Extract<CacheEvent, { type: 'request' }>;

const COLOURS = { HIT: 'green', PARTIAL: 'cyan', MISS: 'yellow', BYPASS: 'gray' } as const;

/** The caller chose the model's name, so only what looks like one is printed. Paths and queries never are. */
const shownModel = ({ model }: RequestEvent) => (/^[\w./:@-]{0,80}$/.test(model) ? model : '?');

function tidyLine(event: RequestEvent): string {
  const { call, cache, status, ending, ms, detail } = event;
  const { method, provider, api, member } = call;
  const time = new Date().toTimeString().slice(0, 8);
  const what = [method, provider.name, api?.name ?? 'other', shownModel(event), detail && `(${detail})`];
  const more = [member && `for ${member}`, ending === 'left' && 'caller left'];
  const outcome = `${styleText(COLOURS[cache], cache.padEnd(7))} ${ending === 'cut' ? 'cut' : status}`;
  return `${time}  ${outcome} ${`${ms} ms`.padStart(9)}  ${[...what, ...more].filter(Boolean).join(' ')}`;
}

function jsonLine(event: RequestEvent): string {
  const { type, call, status, cache, detail, ending, ms } = event;
  const { method, provider, api, member } = call;
  const request = { provider: provider.name, api: api?.name ?? 'other', model: shownModel(event), method, member };
  // The status line of a reply that was cut promised what did not come.
  const reply = { status: ending === 'cut' ? null : status, ending, cache, detail, ms };
  return JSON.stringify({ time: new Date().toISOString(), type, ...request, ...reply });
}

/** Whoever reads the log may go away. That must not end the server. */
export function outliveLogReaders(): void {
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});
}

export function requestLog(format: LogFormat): Report | undefined {
  if (format === 'none') return undefined;
  const line = format === 'json' ? jsonLine : tidyLine;
  return (event) => {
    if (event.type === 'request') process.stdout.write(`${line(event)}\n`);
  };
}

/** For everything that is not a request. It goes to standard error, so standard output holds only requests. */
export function notice(line: string): void {
  process.stderr.write(`${line}\n`);
}
