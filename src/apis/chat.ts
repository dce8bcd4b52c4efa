import { type JsonObject, list, object, objects, string } from '../json.ts';
import { type Api, type Choice, DONE, type Finish, type Reach, type Usage } from './api.ts';
import { modelName } from './model-name.ts';
import { hasWebLink, isSearchModel, reachOfTools } from './reach.ts';
import { choiceAt, finish, hasText, openAiUsage } from './reading.ts';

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

  read(documents) {
    const choices = new Map<unknown, Choice>();
    let usage: Usage | undefined;
    let failed = false;
    for (const document of documents) {
      if (document.usage) usage = openAiUsage(document.usage);
      objects(document.choices).forEach((part, position) => {
        const choice = choiceAt(choices, part.index ?? position);
        const message = object(part.message ?? part.delta);
        choice.toolCall ||= list(message.tool_calls).length > 0 || Boolean(message.function_call);
        choice.output ||= hasContent(message) || hasText(part.text);
        if (hasText(message.refusal)) choice.finish = 'refused';
        if (part.error) failed = true;
        finish(choice, part.finish_reason, FINISHES);
      });
    }
    return { choices: [...choices.values()], usage, failed, ended: documents.includes(DONE) };
  },
};

/** Some compatible providers answer with a list of parts. */
function hasContent({ content, audio }: JsonObject): boolean {
  return hasText(content) || Boolean(audio) || objects(content).some((part) => hasText(part.text));
}

export const completions: Api = {
  ...chat,
  name: 'completions',
  path: /\/completions$/,
  content: ['prompt', 'suffix', 'logit_bias', 'response_format', 'guided_json', 'structured_outputs'],
  volatile: ['user'],
};
