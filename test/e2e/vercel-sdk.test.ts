import { createDeepSeek } from '@ai-sdk/deepseek';
import { createOpenAI } from '@ai-sdk/openai';
import { embedMany, generateText, stepCountIs, streamText, tool } from 'ai';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { vectorOf } from '../support/answers/embeddings.ts';
import { API_KEY, MODEL, unique } from './calls.ts';
import { expectSecondRunHits } from './expectations.ts';
import { HOSTS, useStack } from './stack.ts';

const lookUp = (name) => tool({ inputSchema: z.object({ city: z.string() }), execute: () => `${name} is fine` });
const LOOP = { tools: { weather: lookUp('weather'), traffic: lookUp('traffic') }, stopWhen: stepCountIs(5) };

describe.each(HOSTS)('the Vercel AI SDK on the %s', (kind) => {
  const stack = useStack(kind);
  const at = (base, fetch) => ({ apiKey: API_KEY, baseURL: stack.host.url + base, fetch });

  describe.each([
    ['OpenAI Responses', (fetch) => createOpenAI(at('/openai/v1', fetch))(MODEL)],
    ['OpenAI chat', (fetch) => createOpenAI(at('/openai/v1', fetch)).chat(MODEL)],
    ['DeepSeek', (fetch) => createDeepSeek(at('/deepseek', fetch))('deepseek-flash')],
  ])('with %s', (_name, modelWith) => {
    describe.each([
      ['generateText', generateText],
      ['streamText', streamText],
    ])('%s', (_name, generate) => {
      const run = (options) => async (fetch) => {
        const result = await generate({ model: modelWith(fetch), maxRetries: 0, ...options });
        return { text: await result.text, finishReason: await result.finishReason };
      };

      test('misses, then hits', async () => {
        const prompt = unique();
        const result = await expectSecondRunHits(stack, run({ prompt }));
        expect(result).toEqual({ text: expect.stringContaining(prompt), finishReason: 'stop' });
      });

      test('runs a three-turn tool loop, all hits the second time', async () => {
        const result = await expectSecondRunHits(stack, run({ prompt: unique(), ...LOOP }), 3);
        expect(result.text).toContain('traffic is fine');
      });
    });
  });

  test('embedMany misses, then hits with the same floats', async () => {
    const values = [unique(), unique()];
    const vectors = await expectSecondRunHits(stack, async (fetch) => {
      const model = createOpenAI(at('/openai/v1', fetch)).embedding('e');
      return (await embedMany({ model, values, maxRetries: 0 })).embeddings;
    });
    expect(vectors).toEqual(values.map((value) => vectorOf('e', value)));
  });
});
