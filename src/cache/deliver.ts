import type { Verdict } from '../apis/verdict.ts';
import { mediaType } from '../call.ts';
import { hasNoBody, type ProviderReply, unreachable } from '../upstream/forward.ts';
import { replayedHeaders } from '../upstream/reply-headers.ts';
import type { ByteReader } from '../upstream/streams.ts';
import type { Fill } from './fill.ts';
import { miss, type Outcome } from './outcome.ts';
import { Spool } from './spool.ts';
import { headObjection, verdictOn } from './storable.ts';

/** A reply of a stated length up to this is read in one go: a stream would cost more than the wait. */
const SHORT_BYTES = 64 * 1024;

/**
 * Passes a provider's reply to the leader as it arrives, and concludes the fill at its end.
 * @param leave counts the leader out of its stream's audience.
 */
export async function deliver(fill: Fill, reply: ProviderReply, leave?: () => void): Promise<Outcome> {
  const { ask, flight, cache } = fill;
  const isEvents = mediaType(reply.headers.get('content-type')) === 'text/event-stream';
  if (!isEvents && !ask.api.binary && reply.length !== undefined && reply.length <= SHORT_BYTES) {
    return deliverWhole(fill, reply);
  }
  const source = reply.response.body;
  if (!source || hasNoBody(reply)) return deliverWhole(fill, reply);

  const spool = new Spool(flight.pulse, cache.buffers.claim());
  const body = spool.open('leader', ask.call.request.signal, leave) ?? null;
  if (headObjection(ask, reply)) {
    flight.settle({ kind: 'nothing' });
  } else if (ask.traits.stream && isEvents && reply.status === 200) {
    // Only a stream is followed live. Other followers wait for the verdict, and so can still try for themselves.
    flight.settle({ kind: 'streaming', headers: replayedHeaders(reply.headers, false), spool });
  }
  cache.host.waitUntil(pump(fill, reply, source.getReader(), spool));
  return miss(ask, reply, body);
}

async function deliverWhole(fill: Fill, reply: ProviderReply): Promise<Outcome> {
  const body = await reply.response.arrayBuffer().then(
    (buffer) => new Uint8Array(buffer),
    (error) => {
      fill.account(reply.status, { notStored: 'broken-off' });
      throw unreachable(fill.ask.call, error);
    },
  );
  fill.conclude(reply, verdictOn(fill.ask, reply, body), body);
  return miss(fill.ask, reply, hasNoBody(reply) ? null : body);
}

async function pump(fill: Fill, reply: ProviderReply, source: ByteReader, spool: Spool): Promise<void> {
  const ended = await drain(fill, source, spool);
  const body = spool.contents();
  let verdict: Verdict = body ? verdictOn(fill.ask, reply, body) : { notStored: 'too-large' };
  if (!ended) {
    // SDKs hang up on a stream's last event, often before the provider has closed. That answer is whole.
    const isWhole = fill.isCancelled && fill.ask.traits.stream && reply.status === 200 && !verdict.notStored;
    if (!isWhole && body) verdict = { notStored: fill.isCancelled ? 'cancelled' : 'broken-off' };
  }
  // Before any reader sees the end, so that its next request finds the entry.
  fill.conclude(reply, verdict, body);
  spool.end(!ended ? 'failed' : verdict.notStored === 'unfinished' ? 'cut' : 'complete');
}

/** Whether the provider's body came to its end. */
async function drain(fill: Fill, source: ByteReader, spool: Spool): Promise<boolean> {
  const { flight } = fill;
  try {
    for (let { value } = await source.read(); value; { value } = await source.read()) {
      flight.heardFromProvider();
      spool.append(value);
      if (!spool.overflowed) continue;
      flight.settle({ kind: 'nothing' });
      await flight.pulse.until(() => spool.wantsMore || fill.isCancelled);
      if (spool.hasReaders && !fill.isCancelled) continue;
      await source.cancel();
      return false;
    }
    // Some runtimes end an aborted body cleanly.
    return !fill.isCancelled;
  } catch {
    return false;
  }
}
