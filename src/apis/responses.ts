import { type JsonObject, list, object, objects, string } from '../json.ts';
import type { Api, Finish, Reach } from './api.ts';
import { fromDocuments } from './documents.ts';
import { finish, hasText, inputText, newChoice, openAiUsage } from './reading.ts';
import { hasWebLink, isSearchModel, modelName, reachOfTools } from './traits.ts';

const FINISHES: Record<string, Finish> = { completed: 'done', max_output_tokens: 'limit', content_filter: 'refused' };
const CALLER_TOOL = /^(function|custom|namespace|local_shell|apply_patch|computer.*)$/;
const CALLER_TOOL_CALL = /^(function|custom_tool|(local_)?shell|apply_patch|computer|tool_search)_call$/;
const LAST_EVENT = /^response\.(completed|incomplete|failed)$/;

function callerRuns(type: string, tool: JsonObject): boolean {
  if (type === 'shell') return !string(object(tool.environment).type).startsWith('container');
  if (type === 'tool_search') return tool.execution === 'client';
  return CALLER_TOOL.test(type);
}

function reachOf(body: JsonObject, model: string): Reach | undefined {
  if (body.conversation || body.background || body.background_options) return 'stateful';
  // `prompt` names a template that can be edited at the provider.
  const live = body.prompt || isSearchModel(model) || hasWebLink(body.input);
  return reachOfTools(body.tools, callerRuns) ?? (live ? 'live' : undefined);
}

export const responses: Api = {
  name: 'responses',
  path: /\/responses$/,
  content: ['input', 'instructions', 'tools', 'tool_choice', 'text', 'prompt'],
  volatile: [],
  echoed: [
    'user',
    'metadata',
    'safety_identifier',
    'prompt_cache_key',
    'prompt_cache_retention',
    'service_tier',
    'store',
  ],
  hasStreamFlag: true,

  describe(body, path) {
    const model = modelName(body, path);
    return {
      model,
      stream: body.stream === true,
      wantsJson: string(object(object(body.text).format).type).startsWith('json'),
      reach: reachOf(body, model),
    };
  },

  read: fromDocuments((documents) => {
    const last = documents.findLast((event) => LAST_EVENT.test(string(event.type)));
    const response = object(last ? last.response : documents[0]);
    const choice = newChoice();
    // Some servers leave `output` out of the last event, having sent each item in an event of its own.
    const streamed = documents.filter((event) => event.type === 'response.output_item.done').map(({ item }) => item);
    for (const item of objects(streamed.length > list(response.output).length ? streamed : response.output)) {
      if (CALLER_TOOL_CALL.test(string(item.type))) {
        const input = item.arguments ?? item.input ?? item.action ?? item.operation;
        choice.toolCalls.push({ name: string(item.name ?? item.type), input: inputText(input) });
      }
      choice.hasData ||= item.type === 'image_generation_call' && hasText(item.result);
      for (const part of item.type === 'message' ? objects(item.content) : []) {
        choice.text += string(part.text);
        if (part.type === 'refusal') choice.finish = 'refused';
      }
    }
    finish(choice, object(response.incomplete_details).reason ?? response.status, FINISHES);
    const flaw = response.error || response.status === 'failed' ? 'error-body' : undefined;
    return { choices: [choice], usage: openAiUsage(response.usage), flaw, ended: last !== undefined };
  }),
};
