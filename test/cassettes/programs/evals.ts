// An eval suite that knows nothing of Reprise. It prints all that it was answered.
import assert from 'node:assert';
import Anthropic from '@anthropic-ai/sdk';
import { GoogleGenAI } from '@google/genai';
import { ChatOpenAI } from '@langchain/openai';
import OpenAI, { toFile } from 'openai';

const openai = new OpenAI();
const anthropic = new Anthropic();
const google = new GoogleGenAI({});
const deepseek = new OpenAI({ baseURL: process.env.DEEPSEEK_BASE_URL, apiKey: process.env.DEEPSEEK_API_KEY });
for (const url of [openai.baseURL, anthropic.baseURL, deepseek.baseURL, process.env.GOOGLE_GEMINI_BASE_URL]) {
  assert.equal(new URL(url).hostname, '127.0.0.1');
}

const model = 'gpt-4o-mini';
const said = (content) => [{ role: 'user', content }];
const parameters = { type: 'object', properties: { where: { type: 'string' }, at: { type: 'string' } } };
const tools = ['weather', 'clock'].map((name) => ({ type: 'function', function: { name, parameters } }));

const toolLoop = said('What should I wear?');
for (;;) {
  const volatile = { user: crypto.randomUUID(), request_id: crypto.randomUUID() };
  const { message } = (await openai.chat.completions.create({ model, messages: toolLoop, tools, ...volatile }))
    .choices[0];
  toolLoop.push(message);
  if (!message.tool_calls) break;
  for (const { id } of message.tool_calls) toolLoop.push({ role: 'tool', tool_call_id: id, content: 'mild' });
}

const sample = (number) =>
  openai.chat.completions.create({ model, messages: said('A name?') }, { headers: { 'X-Cache-Sample': `${number}` } });
const all = async (stream) => Array.fromAsync(await stream);
const speech = await openai.audio.speech.create({ model: 'tts-1', voice: 'alloy', input: 'Hello' });
const claude = { model: 'claude-haiku-4-5', max_tokens: 50, messages: said('Grüße 😀'), stream: true };

console.log(
  JSON.stringify({
    toolLoop,
    samples: (await Promise.all([0, 1, 2, 3, 4].map(sample))).map(({ choices }) => choices[0].message.content),
    chat: await all(openai.chat.completions.create({ model, messages: said('Count'), stream: true })),
    responses: await all(openai.responses.create({ model, input: 'Count', stream: true })),
    anthropic: await all(anthropic.messages.create(claude)),
    gemini: (await all(google.models.generateContentStream({ model: 'gemini-2.5-flash', contents: 'Count' }))).map(
      ({ text }) => text,
    ),
    deepseek: await deepseek.chat.completions.create({ model: 'deepseek-chat', messages: said('Count') }),
    langChain: (await new ChatOpenAI({ model }).invoke('Hello')).content,
    embeddings: await openai.embeddings.create({ model: 'text-embedding-3-small', input: ['a', 'b'] }),
    speech: Buffer.from(await speech.arrayBuffer()).toString('hex'),
    upload: await openai.files.create({ purpose: 'batch', file: await toFile(Buffer.from('{}\n'), 'batch.jsonl') }),
  }),
);
