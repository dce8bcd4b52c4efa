// A suite whose SDKs are told by a reply, or by a variable of their own, where to go.
import assert from 'node:assert';
import Anthropic from '@anthropic-ai/sdk';
import { GoogleGenAI } from '@google/genai';
import { AzureOpenAI } from 'openai';

const endpoint = process.env.AZURE_OPENAI_ENDPOINT;
for (const url of [endpoint, process.env.ANTHROPIC_BASE_URL, process.env.GOOGLE_GEMINI_BASE_URL])
  assert.equal(new URL(url).hostname, '127.0.0.1');

const file = await new GoogleGenAI({}).files.upload({ file: new Blob(['hello'], { type: 'text/plain' }) });
const results = await Array.fromAsync(await new Anthropic().messages.batches.results('batch_1'));
const azure = new AzureOpenAI({
  apiVersion: '2024-10-21',
  endpoint: process.env.OPENAI_API_KEY ? undefined : endpoint,
});
const { id } = await azure.chat.completions.create({ model: 'mine', messages: [] });
console.log(JSON.stringify([file.name, results, id]));
