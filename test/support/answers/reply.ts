/** A reply is `{ status, headers, chunks }`. */
export const jsonReply = (value, status = 200) => ({
  status,
  headers: { 'content-type': 'application/json' },
  chunks: [JSON.stringify(value)],
});

export const streamReply = (chunks) => ({ status: 200, headers: { 'content-type': 'text/event-stream' }, chunks });

export const dataEvent = (value) => `data: ${JSON.stringify(value)}\n\n`;

export const namedEvent = (value) => `event: ${value.type}\n${dataEvent(value)}`;

export const DONE = 'data: [DONE]\n\n';
