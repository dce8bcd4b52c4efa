import { type EmbeddingInput, separateInputs } from '../../apis/embeddings.ts';
import { openAiUsage } from '../../apis/reading.ts';
import { toBytes, toText } from '../../bytes.ts';
import type { Cost } from '../../events.ts';
import { type JsonObject, object, objects } from '../../json.ts';
import type { Entry } from '../../store/entry.ts';
import { forward, relayedBody, unreachable } from '../../upstream/forward.ts';
import type { Claim } from '../buffers.ts';
import { deliver } from '../deliver.ts';
import type { Fill } from '../fill.ts';
import { miss, type Outcome } from '../outcome.ts';
import type { Finding } from '../tiers.ts';
import { agree, outdate } from './agreement.ts';
import { batchBody, partOf, reportSaving } from './batch-outcome.ts';
import { receive } from './receive.ts';
import { type Part, split } from './split.ts';

/** Sends the provider each missing input once, stores the vectors, and answers with all of them. */
export async function fillBatch(
  fill: Fill,
  keys: string[],
  findings: Map<string, Finding>,
  claim: Claim,
): Promise<Outcome> {
  const { ask, cache, flight } = fill;
  const request: JsonObject = JSON.parse(toText(ask.bytes));
  const cached = keys.flatMap((key) => findings.get(key)?.kept?.entry ?? []);
  const missing = new Map<string, EmbeddingInput>();
  for (const [index, input] of (separateInputs(request) ?? []).entries()) {
    const key = keys[index] as string;
    if (!findings.get(key)?.kept) missing.set(key, input);
  }
  const inputs = [...missing.values()];
  const asSent = inputs.length === keys.length;

  const reply = await fill.send(asSent ? ask.bytes : toBytes(JSON.stringify({ ...request, input: inputs })));
  if (reply.status !== 200 || !reply.response.body) {
    claim.release();
    return deliver(fill, reply);
  }
  const received = await receive(reply.response.body.getReader(), flight).catch((error) => {
    fill.account(200, { notStored: 'broken-off' });
    throw unreachable(ask.call, error);
  });
  const outline = object(received.outline);
  const usage = openAiUsage(outline.usage);
  const fresh = split(outline, received.vectors, inputs);
  if (!fresh) {
    fill.conclude(reply, { usage, notStored: outline.error ? 'error-body' : 'malformed' });
    claim.release();
    if (received.original && (asSent || outline.error)) return miss(ask, reply, received.original);
    // This reply is to fewer inputs than the caller sent, or is no longer at hand. That must not fail the request.
    if (received.original instanceof ReadableStream) await received.original.cancel();
    const own = await forward(cache.host, ask.call, ask.bytes, ask.call.request.signal);
    return miss(ask, own, relayedBody(own));
  }
  if (cached[0] && !agree([cached[0].header.vector, fresh[0]?.vector])) {
    fill.account(200, { usage, notStored: 'malformed' });
    outdate(findings);
    return fillBatch(fill, keys, findings, claim);
  }

  const parts = new Map([...missing.keys()].map((key, index) => [key, fresh[index] as Part]));
  storeParts(fill, parts, findings, fill.account(200, { usage }));
  if (asSent && received.original && objects(outline.data).every(({ index = 0 }, place) => index === place)) {
    claim.release();
    return miss(ask, reply, received.original);
  }
  const ordered = keys.map((key) => parts.get(key) ?? partOf(findings.get(key)?.kept?.entry as Entry));
  const outcome: Outcome = miss(ask, reply, batchBody(ask, ordered, claim));
  if (cached.length > 0) {
    outcome.cache = 'PARTIAL';
    reportSaving(cache, ask, cached);
  }
  return outcome;
}

function storeParts(fill: Fill, parts: Map<string, Part>, findings: Map<string, Finding>, batchCost: Cost): void {
  const { stamp } = fill;
  const entries: Entry[] = [];
  for (const [key, { vector, body }] of parts) {
    if (!stamp || findings.get(key)?.foreign) continue;
    const input = vector.usage?.prompt_tokens ?? vector.usage?.total_tokens;
    const cost = { usage: input === undefined ? undefined : { input, output: 0 }, ms: batchCost.ms / parts.size };
    entries.push({ stamp, header: { ...fill.header(key, 200, {}, cost), vector }, body });
  }
  fill.store(
    entries,
    [...parts.keys()].filter((key) => findings.get(key)?.outdated),
  );
}
