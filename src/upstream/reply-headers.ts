/** The only headers an entry keeps: never cookies, rate limits or anything about the account. */
const REPLAYED = ['content-type', 'content-language', 'content-disposition'];
/** A client that pages would stop at the first page if a hit lacked these. */
const DESCRIBES_RESOURCE = /^(etag|last-modified|link|content-range|(.*-)?(pages?|pagination|total|cursor)(-.*)?)$/;
const DESCRIBES_ACCOUNT = /rate-?limit|quota|usage|balance|credit/;

export function replayedHeaders(headers: Headers, forService: boolean): Record<string, string> {
  const kept: Record<string, string> = {};
  const more = forService
    ? [...headers.keys()].filter((name) => DESCRIBES_RESOURCE.test(name) && !DESCRIBES_ACCOUNT.test(name))
    : [];
  for (const name of [...REPLAYED, ...more]) {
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
