import { expect, test } from 'vitest';
import { CHAT, identify } from './keying.ts';

const RESPONSES = '/openai/v1/responses';
const MESSAGES = '/anthropic/v1/messages';
const GEMINI = '/gemini/v1beta/models/m:generateContent';
const LINK = 'https://example.com/a.png';
const said = (part) => [{ role: 'user', content: [part] }];

test.each([
  ['live', CHAT, { messages: said({ image_url: { url: LINK } }) }],
  ['live', CHAT, { messages: said({ image_url: LINK.toUpperCase() }) }],
  [undefined, CHAT, { messages: said({ image_url: { url: 'data:image/png;base64,AA' } }) }],
  [undefined, CHAT, { messages: [{ content: LINK }, ...said({ text: LINK })] }],
  ['live', CHAT, { model: 'gpt-5-search-api' }],
  ['live', CHAT, { model: 'o3-deep-research' }],
  [undefined, CHAT, { model: 'nousresearch/hermes-4-70b' }],
  ['live', CHAT, { web_search_options: {} }],
  ['live', RESPONSES, { input: said({ type: 'input_file', file_url: LINK }) }],
  ['live', RESPONSES, { tools: [{ type: 'function' }, { type: 'invented_tomorrow' }] }],
  ['stateful', RESPONSES, { tools: [{ type: 'web_search' }, { type: 'mcp' }] }],
  ['stateful', RESPONSES, { tools: [{ type: 'shell', environment: { type: 'container_auto' } }] }],
  [undefined, RESPONSES, { tools: [{ type: 'shell' }, { type: 'apply_patch' }], background: false }],
  ['live', MESSAGES, { messages: said({ type: 'image', source: { type: 'url', url: LINK } }) }],
  [undefined, MESSAGES, { messages: said({ type: 'tool_use', input: { url: LINK } }) }],
  [undefined, MESSAGES, { tools: [{ name: 'a' }, { type: 'bash_20250124' }] }],
  ['stateful', MESSAGES, { mcp_servers: [{}] }],
  ['grounded', GEMINI, { tools: [{ google_search: {} }] }],
  ['live', GEMINI, { tools: [{ urlContext: {} }] }],
  ['live', GEMINI, { contents: [{ parts: [{ fileData: { fileUri: LINK } }] }] }],
  [undefined, GEMINI, { contents: [{ parts: [{ functionCall: { args: { url: LINK } } }] }] }],
])('%s: %s %j', async (reach, path, body) => {
  expect((await identify(body, { path })).traits.reach).toBe(reach);
});
