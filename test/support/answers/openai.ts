import { DONE, dataEvent, jsonReply, namedEvent, streamReply } from './reply.ts';
import { takeTurn } from './turn.ts';

const now = () => Math.floor(Date.now() / 1000);

const usageOf = ({ inputTokens, outputTokens }) => ({
  prompt_tokens: inputTokens,
  completion_tokens: outputTokens,
  total_tokens: inputTokens + outputTokens,
});

export function chat({ model, messages = [], tools, stream, stream_options, n = 1, response_format }) {
  const offered = tools?.map((tool) => tool.function);
  const results = messages.filter(({ role }) => role === 'tool').length;
  const turns = Array.from({ length: n }, () => takeTurn(messages, offered, results, Boolean(response_format)));
  const head = { id: `chatcmpl-${turns[0].id}`, created: now(), model };
  const usage = usageOf(turns[0]);
  const choices = turns.map(({ id, text, tool }, index) => {
    const call = { name: tool?.name, arguments: JSON.stringify(tool?.input) };
    const said = tool
      ? { content: null, tool_calls: [{ id: `call_${id}`, type: 'function', function: call }] }
      : { content: text };
    return { index, message: { role: 'assistant', ...said }, finish_reason: tool ? 'tool_calls' : 'stop' };
  });
  if (!stream) return jsonReply({ ...head, object: 'chat.completion', choices, usage });

  const chunk = (fields) => dataEvent({ ...head, object: 'chat.completion.chunk', ...fields });
  const events = choices.flatMap(({ index, message, finish_reason }) => {
    const deltas =
      message.tool_calls?.map((call) => ({ tool_calls: [{ index: 0, ...call }] })) ??
      turns[index].words.map((content) => ({ content }));
    deltas[0].role = 'assistant';
    const steps = [...deltas.map((delta) => ({ delta, finish_reason: null })), { delta: {}, finish_reason }];
    return steps.map((step) => chunk({ choices: [{ index, ...step }] }));
  });
  return streamReply([...events, ...(stream_options?.include_usage ? [chunk({ choices: [], usage })] : []), DONE]);
}

export function completion({ model, prompt, stream }) {
  const turn = takeTurn(prompt);
  const head = { id: `cmpl-${turn.id}`, object: 'text_completion', created: now(), model };
  const part = (text, finish_reason) => ({ ...head, choices: [{ index: 0, text, finish_reason }] });
  if (!stream) return jsonReply({ ...part(turn.text, 'stop'), usage: usageOf(turn) });
  return streamReply([...turn.words.map((word) => dataEvent(part(word, null))), dataEvent(part('', 'stop')), DONE]);
}

/** Like the real one, it echoes `user` and `metadata`. */
export function response({ model, input, tools, stream, ...caller }) {
  const { user = null, metadata = {}, safety_identifier = null, prompt_cache_key = null } = caller;
  const results = [input].flat().filter((item) => item?.type === 'function_call_output').length;
  const offered = tools?.filter(({ type }) => type === 'function');
  const { id, text, words, tool, inputTokens, outputTokens } = takeTurn(input, offered, results);
  const part = { type: 'output_text', text, annotations: [] };
  const call = { call_id: `call_${id}`, name: tool?.name, arguments: JSON.stringify(tool?.input) };
  const item = tool
    ? { id: `fc_${id}`, type: 'function_call', status: 'completed', ...call }
    : { id: `msg_${id}`, type: 'message', status: 'completed', role: 'assistant', content: [part] };
  const usage = { input_tokens: inputTokens, output_tokens: outputTokens, total_tokens: inputTokens + outputTokens };
  const head = {
    id: `resp_${id}`,
    object: 'response',
    created_at: now(),
    model,
    error: null,
    user,
    metadata,
    safety_identifier,
    prompt_cache_key,
  };
  const whole = { ...head, status: 'completed', incomplete_details: null, output: [item], usage };
  if (!stream) return jsonReply(whole);

  const at = { item_id: item.id, output_index: 0, content_index: 0 };
  const growth = tool
    ? [
        { type: 'response.function_call_arguments.delta', ...at, delta: call.arguments },
        { type: 'response.function_call_arguments.done', ...at, arguments: call.arguments },
      ]
    : [
        { type: 'response.content_part.added', ...at, part: { ...part, text: '' } },
        ...words.map((delta) => ({ type: 'response.output_text.delta', ...at, delta })),
        { type: 'response.output_text.done', ...at, text },
        { type: 'response.content_part.done', ...at, part },
      ];
  const begun = { ...item, status: 'in_progress', ...(tool ? { arguments: '' } : { content: [] }) };
  const events = [
    { type: 'response.created', response: { ...head, status: 'in_progress', output: [] } },
    { type: 'response.output_item.added', output_index: 0, item: begun },
    ...growth,
    { type: 'response.output_item.done', output_index: 0, item },
    { type: 'response.completed', response: whole },
  ];
  return streamReply(events.map((event, sequence_number) => namedEvent({ ...event, sequence_number })));
}

export function moderation({ model = 'omni-moderation-latest', input }) {
  const results = [input].flat().map(() => ({ flagged: false, categories: {}, category_scores: {} }));
  return jsonReply({ id: `modr-${takeTurn(input).id}`, model, results });
}

/** The reply holds every byte value, so anything that treats it as text damages it. */
export function speech({ input }) {
  const everyByte = Buffer.from(Array.from({ length: 256 }, (_, value) => value));
  const chunks = [Buffer.from('ID3'), everyByte, Buffer.from(takeTurn(input).text)];
  return { status: 200, headers: { 'content-type': 'audio/mpeg' }, chunks };
}
