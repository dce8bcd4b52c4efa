interface Trouble {
  /** `writes`: reading still works. `call`: only this call was at fault. */
  affects: 'all' | 'writes' | 'call';
  reason: string;
}

// Reasons are fixed phrases: `/healthz` is public, and an error's own text may name a host or quote a command.
const KNOWN: [RegExp, Trouble['affects'], string][] = [
  [/deadline|TimeoutError/, 'all', 'timed out: no answer within the deadline'],
  [/max (request|single record) size|HTTP 413|TOOBIG/i, 'call', 'the value is too large'],
  [/\bOOM\b|capacity quota|SQLITE_FULL|disk is full/i, 'writes', 'full: it refuses writes'],
  [/allowed rows written/i, 'writes', 'over its daily quota of rows written: it refuses writes'],
  [/NOREPLICAS/, 'writes', 'short of replicas: it refuses writes'],
  [/MISCONF|SQLITE_IOERR|disk I\/O/, 'writes', 'its disk is failing or full: it refuses writes'],
  [/READONLY|readonly database/, 'writes', 'read-only: it refuses writes'],
  [/is locked|SQLITE_BUSY/, 'writes', 'locked by another process: it refuses writes'],
  [
    /HTTP 40[13]|Unauthorized|WRONGPASS|NOAUTH|NOPERM|AUTH\b|unauthenticated/,
    'all',
    'unauthorized: it refuses our token or password',
  ],
  [/requests? limit|HTTP 429|Exceeded allowed/, 'all', 'over its request limit'],
  [/HTTP 404|not RESP2/, 'all', 'it lacks the binary REST forms: check the URL, or set upstash-text-only = true'],
  [/DB index/, 'all', 'it has no database with that number'],
  [/CLUSTERDOWN|CROSSSLOT|TRYAGAIN|MOVED|root nodes/, 'all', 'its cluster is down or changing'],
  [/certificate|(?<![a-z])(TLS|SSL)/i, 'all', 'unreachable: its TLS certificate or handshake was refused'],
  [/LOADING/, 'all', 'it is still loading its data'],
  [/overloaded|\bBUSY\b/, 'all', 'busy: it is overloaded'],
  [/malformed|SQLITE_CORRUPT|not a database/, 'all', 'its file is damaged: restart to move it aside'],
];

/** An error that the store itself gave, as Redis, SQLite and a REST front word theirs. */
const REFUSAL = /^(Error: )?(UpstashError: )?-?[A-Z]{3,} |SQLITE_|HTTP 400/;

/** @param isWrite a refusal for a reason that we do not know then says nothing about reading. */
export function troubleOf(error: unknown, isWrite: boolean): Trouble {
  const message = error instanceof Error ? `${error.message} ${(error as { code?: string }).code}` : String(error);
  const [, affects, reason] = KNOWN.find(([pattern]) => pattern.test(message)) ?? [];
  if (affects && reason) return { affects, reason };
  if (/^HTTP 5/.test(message) || !REFUSAL.test(message)) return { affects: 'all', reason: 'unreachable' };
  return isWrite
    ? { affects: 'writes', reason: 'it refuses writes' }
    : { affects: 'all', reason: 'it refused a command' };
}
