import { randomUUID } from 'node:crypto';

const ECHO_LIMIT = 200;

/** All the text in a prompt, in whichever API's shape it comes. */
export function textOf(content) {
  if (typeof content === 'string') return content;
  if (Array.isArray(content)) return content.map(textOf).join(' ');
  return content ? textOf(content.text ?? content.content ?? content.parts ?? content.output) : '';
}

export const tokensIn = (input) => Math.ceil(typeof input === 'string' ? input.length / 4 : input.length);

/**
 * What the mock model does with a conversation, whichever API carries it. It calls each offered tool once, one a
 * turn, then answers in words. Ids and words differ on every call, and the words end with the last message, so
 * both an answer to another prompt and a repeated answer show.
 */
export function takeTurn(messages, tools = [], toolResults = 0, asJson = false) {
  const id = randomUUID().replaceAll('-', '');
  const prompt = textOf([messages].flat().at(-1)).slice(-ECHO_LIMIT);
  const answer = `Answer ${id.slice(0, 8)} to: ${prompt}`;
  const text = asJson ? JSON.stringify({ answer }) : answer;
  const offered = tools[toolResults];
  const parameters = Object.keys((offered?.parameters ?? offered?.input_schema)?.properties ?? {});
  return {
    id,
    text,
    words: text.split(/(?<= )/),
    tool: offered && { name: offered.name, input: Object.fromEntries(parameters.map((name) => [name, prompt])) },
    inputTokens: tokensIn(textOf(messages)),
    outputTokens: tokensIn(text),
  };
}
