import type { Api } from './api.ts';
import { modelName } from './model-name.ts';
import { hasText, openAiUsage } from './reading.ts';

export const speech: Api = {
  name: 'speech',
  path: /\/audio\/speech$/,
  content: ['input', 'instructions', 'voice'],
  volatile: [],
  binary: true,
  describe: (body, path) => ({ model: modelName(body, path), stream: body.stream_format === 'sse' }),
  read(events) {
    const last = events.find((event) => event.type === 'speech.audio.done');
    const output = events.some((event) => hasText(event.audio));
    return { choices: [{ finish: last && 'done', output, toolCall: false }], usage: openAiUsage(last?.usage) };
  },
};
