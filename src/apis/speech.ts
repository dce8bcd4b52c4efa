import type { Api } from './api.ts';
import { fromDocuments } from './documents.ts';
import { flawed, hasText, newChoice, openAiUsage, result } from './reading.ts';
import { modelName } from './traits.ts';

const readEvents = fromDocuments((events) => {
  const last = events.find((event) => event.type === 'speech.audio.done');
  const hasData = events.some((event) => hasText(event.audio));
  return { choices: [{ ...newChoice(), finish: last && 'done', hasData }], usage: openAiUsage(last?.usage) };
});

export const speech: Api = {
  name: 'speech',
  path: /\/audio\/speech$/,
  content: ['input', 'instructions', 'voice'],
  volatile: [],
  describe: (body, { path }) => ({ model: modelName(body, path), stream: body.stream_format === 'sse' }),
  read(body, traits) {
    if (traits.stream) return readEvents(body, traits);
    if (body.mediaType === '') return flawed('malformed');
    return /^text\/|json/.test(body.mediaType) ? flawed('error-body') : result(body.bytes.length > 0);
  },
};
