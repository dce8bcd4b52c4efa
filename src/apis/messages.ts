import { count, type JsonObject, list, object, objects, string } from '../json.ts';
import type { Api, Finish, Reach, ToolCall, Usage } from './api.ts';
import { fromDocuments } from './documents.ts';
import { finish, inputText, newChoice, result } from './reading.ts';
import { hasWebLink, reachOfTools } from './traits.ts';

const FINISHES: Record<string, Finish> = {
  end_turn: 'done',
  stop_sequence: 'done',
  tool_use: 'done',
  max_tokens: 'limit',
  model_context_window_exceeded: 'limit',
  refusal: 'refused',
};
const CALLER_TOOL = /^(custom$|bash_|text_editor_|computer_|memory_)/;
const ERROR_TYPES: Record<number, string> = {
  400: 'invalid_request_error',
  401: 'authentication_error',
  404: 'not_found_error',
  413: 'request_too_large',
};

function reachOf(body: JsonObject): Reach | undefined {
  if (body.container || list(body.mcp_servers).length > 0) return 'stateful';
  return reachOfTools(body.tools, (type) => CALLER_TOOL.test(type)) ?? (hasWebLink(body.messages) ? 'live' : undefined);
}

/** A stream reports usage twice; a later figure replaces an earlier one. */
function usageOf(reports: JsonObject[]): Usage | undefined {
  const latest = (name: string) => count(reports.findLast((report) => count(report[name]) !== undefined)?.[name]);
  const uncached = latest('input_tokens');
  if (uncached === undefined) return undefined;
  const cacheRead = latest('cache_read_input_tokens') ?? 0;
  const cacheWrite = latest('cache_creation_input_tokens') ?? 0;
  return { input: uncached + cacheRead + cacheWrite, output: latest('output_tokens') ?? 0, cacheRead, cacheWrite };
}

export const messages: Api = {
  name: 'messages',
  path: /\/v1\/messages$/,
  content: ['messages', 'system', 'tools', 'tool_choice', 'output_config', 'output_format'],
  volatile: ['metadata.user_id'],
  hasStreamFlag: true,

  describe: (body) => ({
    model: string(body.model),
    stream: body.stream === true,
    wantsJson: Boolean(object(body.output_config).format ?? body.output_format),
    reach: reachOf(body),
  }),

  read: fromDocuments((documents) => {
    const choice = newChoice();
    const reports: JsonObject[] = [];
    const streamed = new Map<unknown, { call: ToolCall; json: string }>();
    for (const document of documents) {
      const message = object(document.message ?? document);
      const delta = object(document.delta);
      for (const block of [...objects(message.content), object(document.content_block), delta]) {
        choice.text += string(block.text);
        if (block.type !== 'tool_use') continue;
        const call = { name: string(block.name), input: inputText(block.input) };
        choice.toolCalls.push(call);
        streamed.set(document.index, { call, json: '' });
      }
      const open = streamed.get(document.index);
      if (open) open.json += string(delta.partial_json);
      finish(choice, message.stop_reason ?? delta.stop_reason, FINISHES);
      if (message.usage) reports.push(object(message.usage));
    }
    // A streamed call begins with `{}`, which its pieces replace.
    for (const { call, json } of streamed.values()) call.input = json || call.input;
    return { choices: [choice], usage: usageOf(reports), ended: documents.some(({ type }) => type === 'message_stop') };
  }),

  errorBody: ({ status, code, message }) => ({
    type: 'error',
    error: { type: ERROR_TYPES[status] ?? 'api_error', code, message },
  }),
};

/** On DeepSeek's `/anthropic` path, `metadata.user_id` asks for isolation, so it counts. */
export const isolatedMessages: Api = { ...messages, path: /^\/anthropic\/v1\/messages$/, volatile: [] };

export const countMessageTokens: Api = {
  ...messages,
  name: 'count-tokens',
  path: /\/v1\/messages\/count_tokens$/,
  describe: (body) => ({ model: string(body.model), stream: false, reach: reachOf(body) }),
  read: fromDocuments(([reply]) => result(count(reply?.input_tokens) !== undefined)),
};
