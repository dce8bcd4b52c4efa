import { type JsonObject, list, object, objects, string } from '../json.ts';
import type { Api, Choice, Finish, Reach, Reading, ToolCall, Usage } from './api.ts';
import { DONE, fromDocuments } from './documents.ts';
import { choiceAt, finish, hasText, inputText, openAiUsage } from './reading.ts';
import { hasWebLink, isSearchModel, modelName, reachOfTools } from './traits.ts';

const FINISHES: Record<string, Finish> = {
  stop: 'done',
  tool_calls: 'done',
  function_call: 'done',
  length: 'limit',
  content_filter: 'refused',
};

const callerRuns = (type: string) => type === 'function' || type === 'custom';

function reachOf(body: JsonObject, model: string): Reach | undefined {
  const reach = reachOfTools(body.tools, callerRuns);
  if (reach) return reach;
  // OpenAI, OpenRouter, xAI, Qwen and Azure each switch on search with a field of their own.
  const searches =
    body.web_search_options || body.plugins || body.search_parameters || body.enable_search || body.data_sources;
  // A spoken answer carries an id that expires at the provider.
  const speaks = list(body.modalities).includes('audio');
  return searches || speaks || isSearchModel(model) || hasWebLink(body.messages) ? 'live' : undefined;
}

export const chat: Api = {
  name: 'chat',
  path: /\/chat\/completions$/,
  content: [
    'messages',
    'tools',
    'functions',
    'tool_choice',
    'function_call',
    'response_format',
    'prediction',
    'logit_bias',
    'documents',
    'chat_template_kwargs',
    'guided_json',
    'structured_outputs',
  ],
  volatile: ['user', 'safety_identifier', 'metadata', 'prompt_cache_key'],
  hasStreamFlag: true,

  describe(body, path) {
    const model = modelName(body, path);
    return {
      model,
      stream: body.stream === true,
      wantsJson: string(object(body.response_format).type).startsWith('json') || Boolean(body.guided_json),
      reach: reachOf(body, model),
    };
  },

  read: fromDocuments((documents) => {
    const choices = new Map<unknown, Choice>();
    const openCalls = new Map<string, OpenCall>();
    let usage: Usage | undefined;
    let flaw: Reading['flaw'];
    for (const document of documents) {
      if (document.usage) usage = openAiUsage(document.usage);
      objects(document.choices).forEach((part, position) => {
        const choice = choiceAt(choices, part.index ?? position);
        const message = object(part.message ?? part.delta);
        choice.text += textOf(message.content) || string(part.text);
        choice.hasData ||= Boolean(message.audio);
        const calls = message.function_call ? [{ function: message.function_call }] : message.tool_calls;
        if (calls) addToolCalls(choice, objects(calls), openCalls, `${part.index ?? position}`);
        if (hasText(message.refusal)) choice.finish = 'refused';
        if (part.error) flaw = 'error-body';
        finish(choice, part.finish_reason, FINISHES);
      });
    }
    return { choices: [...choices.values()], usage, flaw, ended: documents.includes(DONE) };
  }),
};

/** Some compatible providers answer with a list of parts. */
const textOf = (content: unknown) =>
  Array.isArray(content)
    ? objects(content)
        .map((part) => string(part.text))
        .join('')
    : string(content);

interface OpenCall {
  id: unknown;
  call: ToolCall;
}

/** A stream's pieces are joined by index. Some servers give every call the same index, and only the ids differ. */
function addToolCalls(choice: Choice, pieces: JsonObject[], open: Map<string, OpenCall>, choiceIndex: string): void {
  pieces.forEach((piece, position) => {
    const place = `${choiceIndex} ${piece.index ?? position}`;
    const { name, arguments: json, input } = object(piece.function ?? piece.custom);
    let current = open.get(place);
    if (!current || (name && piece.id && piece.id !== current.id)) {
      current = { id: piece.id, call: { name: '', input: '' } };
      open.set(place, current);
      choice.toolCalls.push(current.call);
    }
    current.call.name ||= string(name);
    current.call.input += inputText(json ?? input);
  });
}

export const completions: Api = {
  ...chat,
  name: 'completions',
  path: /\/completions$/,
  content: ['prompt', 'suffix', 'logit_bias', 'response_format', 'guided_json', 'structured_outputs'],
  volatile: ['user'],
};
