export interface Trouble {
  /** `writes`: reading still works. `call`: only this call was at fault. */
  affects: 'all' | 'writes' | 'call';
  reason: string;
}

// Reasons are fixed phrases: `/healthz` is public, and an error's own text may name a host or quote a command.
const KNOWN: [RegExp, Trouble['affects'], string][] = [
  [/deadline/, 'all', 'timed out: no answer within the deadline'],
  [/max (request|single record) size|HTTP 413|TOOBIG/i, 'call', 'the value is too large'],
  [/\bOOM\b|capacity quota|SQLITE_FULL|disk is full/i, 'writes', 'full: it refuses writes'],
  [/READONLY|MISCONF|readonly database/, 'writes', 'read-only: it refuses writes'],
  [
    /HTTP 40[13]|WRONGPASS|NOAUTH|NOPERM|AUTH\b|unauthenticated/,
    'all',
    'unauthorized: it refuses our token or password',
  ],
  [/requests? limit|HTTP 429/, 'all', 'over its request limit'],
  [/HTTP 404|not RESP2/, 'all', 'it lacks the binary REST forms: check the URL, or set upstash-text-only = true'],
  [/DB index/, 'all', 'it has no database with that number'],
  [/certificate|TLS|SSL/i, 'all', 'unreachable: its TLS certificate or handshake was refused'],
  [/LOADING/, 'all', 'it is still loading its data'],
  [/locked|SQLITE_BUSY|overloaded/, 'all', 'busy: it is overloaded or locked'],
  [/malformed|SQLITE_CORRUPT|not a database/, 'all', 'its file is damaged: restart to move it aside'],
  [/\b(ERR|WRONGTYPE|CROSSSLOT)\b|SQLITE_|HTTP 400/, 'all', 'it refused a command'],
];

export function troubleOf(error: unknown): Trouble {
  const message = error instanceof Error ? error.message : String(error);
  const [, affects = 'all', reason = 'unreachable'] = KNOWN.find(([pattern]) => pattern.test(message)) ?? [];
  return { affects, reason };
}
