import { jsonReply, namedEvent, streamReply } from './reply.ts';
import { takeTurn } from './turn.ts';

export function message({ model, messages = [], tools, stream }) {
  const results = messages.flatMap(({ content }) => content).filter(({ type }) => type === 'tool_result').length;
  const offered = tools?.filter((tool) => tool.input_schema);
  const { id, text, words, tool, inputTokens, outputTokens } = takeTurn(messages, offered, results);
  const block = tool ? { type: 'tool_use', id: `toolu_${id}`, ...tool } : { type: 'text', text };
  const head = { id: `msg_${id}`, type: 'message', role: 'assistant', model };
  const end = { stop_reason: tool ? 'tool_use' : 'end_turn', stop_sequence: null };
  const usage = { input_tokens: inputTokens, output_tokens: outputTokens };
  if (!stream) return jsonReply({ ...head, content: [block], ...end, usage });

  const deltas = tool
    ? [{ type: 'input_json_delta', partial_json: JSON.stringify(tool.input) }]
    : words.map((word) => ({ type: 'text_delta', text: word }));
  const begun = { ...head, content: [], stop_reason: null, usage: { ...usage, output_tokens: 1 } };
  const events = [
    { type: 'message_start', message: begun },
    { type: 'content_block_start', index: 0, content_block: { ...block, ...(tool ? { input: {} } : { text: '' }) } },
    { type: 'ping' },
    ...deltas.map((delta) => ({ type: 'content_block_delta', index: 0, delta })),
    { type: 'content_block_stop', index: 0 },
    { type: 'message_delta', delta: end, usage: { output_tokens: outputTokens } },
    { type: 'message_stop' },
  ];
  return streamReply(events.map(namedEvent));
}

export const countTokens = ({ messages }) => jsonReply({ input_tokens: takeTurn(messages).inputTokens });
