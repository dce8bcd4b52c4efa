import { styleText } from 'node:util';
import type { CacheEvent, Report } from '../events.ts';

export type LogFormat = 'tidy' | 'json' | 'none';

type RequestEvent = Extract<CacheEvent, { type: 'request' }>;

const COLOURS = { HIT: 'green', PARTIAL: 'cyan', MISS: 'yellow', BYPASS: 'gray' } as const;

/** The caller chose the model's name, so only what looks like one is printed. Paths and queries never are. */
const shownModel = ({ model }: RequestEvent) => (/^[\w./:@-]{0,80}$/.test(model) ? model : '?');

function tidyLine(event: RequestEvent): string {
  const { cache, status, ms, method, provider, api, detail, member } = event;
  const time = new Date().toTimeString().slice(0, 8);
  const what = [method, provider, api, shownModel(event), detail && `(${detail})`, member && `for ${member}`];
  const outcome = styleText(COLOURS[cache], cache.padEnd(7));
  return `${time}  ${outcome} ${status} ${`${ms} ms`.padStart(9)}  ${what.filter(Boolean).join(' ')}`;
}

function jsonLine(event: RequestEvent): string {
  return JSON.stringify({ time: new Date().toISOString(), ...event, model: shownModel(event) });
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
