// Agents' prompts, long streams and a provider that fails now and then, through the official SDK.
import OpenAI from 'openai';
import { describe, expect, test } from 'vitest';
import { DONE, dataEvent } from '../support/answers/reply.ts';
import { RESET } from '../support/provider.ts';
import { API_KEY, MODEL, unique } from './calls.ts';
import { watchedFetch } from './expectations.ts';
import { ON_REDIS, ownStack } from './stack.ts';

const [AGENTS, TURNS, EVENTS] = [6, 3, 2000];
const wordsFor = (question) => Array.from({ length: EVENTS }, (_, at) => `${question} ${at} ${'"é'.repeat(50)}\n`);

function eventsFor(question) {
  const event = (delta, finish_reason = null) => dataEvent({ id: 'c', choices: [{ index: 0, delta, finish_reason }] });
  return [...wordsFor(question).map((content) => event({ content })), event({}, 'stop'), DONE];
}

describe.each(ON_REDIS)('heavy traffic on the %s', (kind, store) => {
  test('gives every agent every word, and a second run is all hits', { timeout: 180_000 }, async () => {
    const { host, provider } = await ownStack(kind, { store });
    const headers = { 'retry-after-ms': '1' };
    provider.next({ status: 429, headers }, { status: 503, headers }, { before: RESET });
    provider.always(({ json }) => ({ chunks: eventsFor(json.messages.at(-1).content) }));

    async function runAgent(name, fetch) {
      const client = new OpenAI({ apiKey: API_KEY, baseURL: `${host.url}/openai/v1`, fetch, maxRetries: 4 });
      const messages = [];
      for (let turn = 0; turn < TURNS; turn++) {
        const question = `${name} ${turn}`;
        messages.push(
          { role: 'user', content: 'A "line"\tof a file\n'.repeat(2600) },
          { role: 'user', content: question },
        );
        let text = '';
        for await (const { choices } of await client.chat.completions.create({ model: MODEL, messages, stream: true }))
          text += choices[0].delta.content ?? '';
        expect(text === wordsFor(question).join(''), `the answer to ${question}`).toBe(true);
      }
    }

    // Each agent has a twin, which asks the same at the same time.
    const names = Array.from({ length: AGENTS / 2 }, () => unique('agent')).flatMap((name) => [name, name]);
    await Promise.all(names.map((name) => runAgent(name)));
    const { fetch, statuses } = watchedFetch();
    await Promise.all(names.map((name) => runAgent(name, fetch)));
    expect(statuses).toEqual(Array(AGENTS * TURNS).fill('HIT'));
  });
});
