import { vectorOf } from './embeddings.ts';
import { jsonReply, streamReply } from './reply.ts';
import { takeTurn, textOf } from './turn.ts';

/** The answer as the pieces of a stream, or as one piece. Only the last has `finishReason`: there is no end marker. */
function generate({ contents = [], tools }, model, inPieces) {
  const results = contents.flatMap(({ parts }) => parts).filter((part) => part.functionResponse).length;
  const offered = tools?.flatMap((tool) => tool.functionDeclarations ?? []);
  const { id, text, words, tool, inputTokens, outputTokens } = takeTurn(contents, offered, results);
  const parts = tool
    ? [{ functionCall: { name: tool.name, args: tool.input } }]
    : (inPieces ? words : [text]).map((piece) => ({ text: piece }));
  const usageMetadata = {
    promptTokenCount: inputTokens,
    candidatesTokenCount: outputTokens,
    totalTokenCount: inputTokens + outputTokens,
  };
  return parts.map((part) => ({
    candidates: [
      { index: 0, content: { role: 'model', parts: [part] }, ...(part === parts.at(-1) && { finishReason: 'STOP' }) },
    ],
    usageMetadata,
    modelVersion: model,
    responseId: id,
  }));
}

const embed = (body, model) => ({ values: vectorOf(model, textOf(body.content), body.outputDimensionality) });

/** By the name after the colon in the path. */
export const geminiMethods = {
  generateContent: (body, model) => jsonReply(generate(body, model, false)[0]),
  streamGenerateContent: (body, model) =>
    streamReply(generate(body, model, true).map((piece) => `data: ${JSON.stringify(piece)}\r\n\r\n`)),
  embedContent: (body, model) => jsonReply({ embedding: embed(body, model) }),
  batchEmbedContents: ({ requests }, model) => jsonReply({ embeddings: requests.map((one) => embed(one, model)) }),
  countTokens: ({ contents }) => jsonReply({ totalTokens: takeTurn(contents).inputTokens }),
};
