/** The only headers an entry keeps: never cookies, rate limits or anything about the account. */
const REPLAYED = ['content-type', 'content-language', 'content-disposition'];

/** @param also the headers to keep besides. */
export function replayedHeaders(headers: Headers, also?: (name: string) => boolean): Record<string, string> {
  const kept: Record<string, string> = {};
  for (const name of also ? [...REPLAYED, ...[...headers.keys()].filter(also)] : REPLAYED) {
    const value = headers.get(name);
    if (value !== null) kept[name] = value;
  }
  return kept;
}

/** These describe the provider's connection or origin, not ours. Its CORS headers would switch ours on. */
const NOT_RELAYED =
  /^(connection|keep-alive|transfer-encoding|content-length|alt-svc|strict-transport-security|x-cache-key|access-control-.*)$/;

/** @param decodes the codings that `fetch` has already undone. */
export function relayedHeaders(received: Headers, decodes: readonly string[]): Headers {
  const headers = new Headers();
  received.forEach((value, name) => {
    const undone = name === 'content-encoding' && (value === 'identity' || decodes.includes(value.toLowerCase()));
    if (!undone && !NOT_RELAYED.test(name)) headers.append(name, value);
  });
  // A page from upstream would otherwise run on our origin, beside the dashboard and its token.
  if (/html|xml/i.test(headers.get('content-type') ?? '')) headers.append('content-security-policy', 'sandbox');
  return headers;
}

export const steersRetries = (header: string) => /^(retry-after(-ms)?|x-should-retry)$/.test(header);
