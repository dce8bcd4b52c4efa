import { toText } from '../bytes.ts';
import { mediaType } from '../call.ts';
import type { NotStoredReason } from '../reasons.ts';
import type { Api, Choice, Reading, Traits, Usage } from './api.ts';
import { eventDocuments, jsonDocuments } from './documents.ts';

export interface Verdict {
  /** Absent if the answer is complete and useful. */
  notStored?: NotStoredReason;
  usage?: Usage;
  toolCall?: boolean;
}

const FLAWS = { error: 'error-body', malformed: 'malformed', torn: 'unfinished' } as const;

/** Judges the whole body of a 200. It never sees chunks, so where they were split cannot matter. */
export function judge(api: Api, traits: Traits, contentType: string | null, body: Uint8Array): Verdict {
  const type = mediaType(contentType);
  // SDKs read JSON sent to a stream request, or a reply with no type, as an empty answer and raise no error.
  if (type === '' || traits.stream !== (type === 'text/event-stream')) return { notStored: 'malformed' };
  if (api.binary && !traits.stream) {
    if (body.length === 0) return { notStored: 'empty' };
    return type.startsWith('text/') || type.includes('json') ? { notStored: 'error-body' } : {};
  }
  const text = toText(body);
  if (!/\S/.test(text)) return { notStored: traits.stream ? 'unfinished' : 'empty' };
  const { documents, flaw } = traits.stream ? eventDocuments(text) : jsonDocuments(text);
  if (flaw) return { notStored: FLAWS[flaw] };
  const reading = api.read(documents);
  return {
    notStored: faultOf(reading, traits),
    usage: reading.usage,
    toolCall: reading.choices.some((choice) => choice.toolCall),
  };
}

function faultOf({ choices, failed, ended }: Reading, traits: Traits): NotStoredReason | undefined {
  if (failed) return 'error-body';
  if (choices.length === 0) return traits.stream ? 'unfinished' : 'empty';
  if (choices.some((choice) => !choice.finish)) return traits.stream ? 'unfinished' : 'unknown-finish';
  for (const choice of choices) {
    const fault = faultOfChoice(choice, traits);
    if (fault) return fault;
  }
  return traits.stream && ended === false ? 'no-end-marker' : undefined;
}

function faultOfChoice({ finish, output, toolCall }: Choice, traits: Traits): NotStoredReason | undefined {
  if (finish === 'refused') return 'refusal';
  if (finish === 'unknown') return 'unknown-finish';
  if (!output && !toolCall) return 'empty';
  // A tool call's arguments are JSON too.
  return finish === 'limit' && (traits.wantsJson || toolCall) ? 'cut-json' : undefined;
}
