import { createParser } from 'eventsource-parser';
import { toText } from '../bytes.ts';
import { isObject, type JsonObject, parseJson } from '../json.ts';
import type { Api, Reading } from './api.ts';
import { flawed, hasText } from './reading.ts';

/** Stands for the event `[DONE]`. */
export const DONE: JsonObject = Object.freeze({});

interface Documents {
  documents: JsonObject[];
  flaw?: 'error-body' | 'malformed' | 'unfinished';
}

/** The reader of an API that answers in JSON: one document, or one for each server-sent event. */
export const fromDocuments =
  (read: (documents: JsonObject[]) => Reading): Api['read'] =>
  ({ bytes, mediaType }, { stream }) => {
    // SDKs read JSON sent to a stream request, or a reply with no type, as an empty answer and raise no error.
    if (mediaType === '' || stream !== (mediaType === 'text/event-stream')) return flawed('malformed');
    const text = toText(bytes);
    if (!hasText(text)) return flawed(stream ? 'unfinished' : 'empty');
    const { documents, flaw } = stream ? eventDocuments(text) : jsonDocuments(text);
    return flaw ? flawed(flaw) : read(documents);
  };

const isError = (document: JsonObject) => Boolean(document.error) || document.type === 'error';

/** Gemini streams without `alt=sse` as one array, so an array is read as a list of documents. */
function jsonDocuments(text: string): Documents {
  const parsed = parseJson(text);
  if (parsed === undefined) return { documents: [], flaw: 'malformed' };
  const documents = (Array.isArray(parsed) ? parsed : [parsed]).filter(isObject);
  return { documents, flaw: documents.some(isError) ? 'error-body' : undefined };
}

function eventDocuments(text: string): Documents {
  const found: Documents = { documents: [] };
  const take = ({ event, data }: { event?: string; data: string }) => {
    if (data === '' && event !== 'error') return;
    const document = data.trim() === '[DONE]' ? DONE : parseJson(data);
    if (event === 'error' || (isObject(document) && isError(document))) found.flaw = 'error-body';
    else if (isObject(document)) found.documents.push(document);
    else found.flaw ??= 'malformed';
  };
  const parser = createParser({
    onEvent: take,
    // Gemini reports a failure in mid-stream as bare JSON, with no `data:` in front.
    onError: () => {
      found.flaw = 'error-body';
    },
  });
  // A last CR may be half of a CRLF, so the parser would hold it back.
  parser.feed(text.endsWith('\r') ? `${text}\n` : text);
  const { documents, flaw } = found;
  if (flaw) return found;

  // What has no blank line after it is an event that SDKs drop. They lose nothing only if it is `[DONE]`.
  const terminated = documents.length;
  parser.feed('\n\n');
  const lastLine = text.slice(Math.max(text.lastIndexOf('\n'), text.lastIndexOf('\r')) + 1);
  // The parser forgets an open line that cannot become a field, as Gemini's bare error cannot.
  const torn =
    !/^(\s*$|:|data:)/.test(lastLine) ||
    found.flaw !== undefined ||
    documents.slice(terminated).some((document) => document !== DONE);
  return { documents, flaw: torn ? 'unfinished' : undefined };
}
