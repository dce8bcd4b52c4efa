// The proxy's other jobs, on inputs unlike the standard load's.
import { randomBytes } from 'node:crypto';
import { batchOf, embed, newInputs } from '../batches.ts';
import { admin, ask, check, repeat } from '../client.ts';
import { growthCase } from '../growth.ts';
import { cpuMs, quiet } from '../machine.ts';
import { newLabel, prose } from '../prompts.ts';
import { HOSTS, SETUPS } from '../rig.ts';

const WITHOUT_MEMORY = SETUPS.map((setup) => [...setup, { 'memory-mb': 0 }]);

const miss = (shapeOf) => (host, size) => {
  const shape = shapeOf(size);
  return async () => (await ask(host, newLabel(), { ...shape, expect: 'MISS' })).ms;
};

const hit = (shapeOf) => async (host, size) => {
  const [label, shape] = [newLabel(), shapeOf(size)];
  const { bytes } = await ask(host, label, { ...shape, expect: 'MISS' });
  return async () => {
    const reply = await ask(host, label, { ...shape, expect: 'HIT' });
    check(reply.bytes.equals(bytes), 'a hit differs from its miss');
    return reply.ms;
  };
};

const missAndHit = (job, usual, unit, shapeOf) => [
  { job: `${job}, miss`, usual, unit, prepare: miss(shapeOf) },
  { job: `${job}, hit`, usual, unit, prepare: hit(shapeOf) },
];

/** Stores `count` new entries. */
export const fill = (host, count, shapeOf = (_index) => ({})) =>
  repeat(count, (index) => ask(host, newLabel(), { ...shapeOf(index), expect: 'MISS' }), 32);

const many = (length, make) => Array.from({ length }, (_, index) => make(index));
const said = (content) => ({ history: [{ role: 'user', content }] });

export const messages = (count) => ({
  history: many(count, (index) => ({ role: index % 2 ? 'assistant' : 'user', content: `Line ${index} of the talk.` })),
});

const schema = (depth) => ({
  type: 'object',
  required: ['name'],
  properties: {
    name: { type: 'string', description: 'What the part is called' },
    count: { type: 'integer', minimum: 0 },
    ...(depth > 1 && { parts: { type: 'array', items: schema(depth - 1) } }),
  },
});
const tools = (count) => ({
  tools: many(count, (index) => ({ type: 'function', function: { name: `tool_${index}`, parameters: schema(12) } })),
});

const cjk = (kilobytes) =>
  said(prose(1000 * kilobytes, '中午前的订单当天发货。返品は三十日以内なら無料です。주문은 당일 발송됩니다.\n'));

const image = (kilobytes) =>
  said([
    {
      type: 'image_url',
      image_url: { url: `data:image/png;base64,${randomBytes(750 * kilobytes).toString('base64')}` },
    },
  ]);

/** The callers wait for the provider together, so their time says nothing: this gives the host's CPU time. */
const joinedFlight = (host, callers) => async () => {
  const [label, before] = [newLabel(), cpuMs(host.pids)];
  const replies = await repeat(callers, () => ask(host, label, { mock: { waitMs: 500 } }), callers);
  const joined = replies.filter(({ headers }) => headers['cache-status'].includes('collapsed')).length;
  check(joined === callers - 1, `${joined} of ${callers} callers joined the flight`);
  await quiet(host.pids);
  return cpuMs(host.pids) - before;
};

/** A batch in which `share` of the inputs are new. */
const embeddings = (share, expect) => async (host, count) => {
  const known = newInputs(Math.round(count * (1 - share)));
  if (known.length > 0) await embed(host, batchOf(known, 'base64'), 'MISS');
  return async () => {
    await quiet(host.pids);
    return (await embed(host, batchOf([...newInputs(count - known.length), ...known], 'base64'), expect)).ms;
  };
};

/** Does a small job in a store that holds `entries`. The smaller size's entries are still there, and count. */
const among = (prepare) => async (host, entries) => {
  await fill(host, entries - (host.entries ?? 0));
  host.entries = entries;
  return prepare(host);
};

async function purge(host, targets) {
  const { bytes, ms } = await admin(host, '/_admin/purge', targets);
  const { requested, applied } = JSON.parse(bytes);
  check(applied > 0 && applied === requested, `a purge answered ${bytes}`);
  return ms;
}

export const newKeys = (count) => many(count, () => randomBytes(32).toString('hex'));

const purgeByTag = (host, entries) => async () => {
  const [label, shape] = [newLabel(), { headers: { 'x-cache-tags': newLabel() } }];
  await ask(host, label, shape);
  await fill(host, entries - 1, () => shape);
  await quiet(host.pids);
  const ms = await purge(host, { tags: [shape.headers['x-cache-tags']] });
  await ask(host, label, { ...shape, expect: 'MISS' });
  return ms;
};

const small = () => ({});

export const width = {
  inputs: growthCase('Other inputs, each with a fresh request_id', HOSTS, [
    ...missAndHit('short messages', 500, 'messages', messages),
    ...missAndHit('deep tool schemas', 20, 'tools', tools),
    ...missAndHit('CJK text', 100, 'KB', cjk),
    ...missAndHit('base64 image', 500, 'KB', image),
  ]),
  'stream-length': growthCase(
    'Streams, recorded and replayed',
    SETUPS,
    missAndHit('stream', 500, 'events', (events) => ({ stream: true, mock: { events } })),
  ),
  flights: growthCase('Joined flights', SETUPS, [
    { job: 'CPU time of one flight', usual: 50, unit: 'callers', prepare: joinedFlight, repeats: 1 },
  ]),
  embeddings: growthCase('Embeddings of 1,536 dimensions, in base64', SETUPS, [
    { job: 'all new', usual: 200, unit: 'inputs', prepare: embeddings(1, 'MISS'), repeats: 1 },
    { job: '1% new', usual: 200, unit: 'inputs', prepare: embeddings(0.01, 'PARTIAL'), repeats: 1 },
  ]),
  stores: growthCase('The stores, with no memory tier', WITHOUT_MEMORY, [
    { job: 'miss in a store of', usual: 1000, unit: 'entries', prepare: among(miss(small)), repeats: 50 },
    { job: 'hit in a store of', usual: 1000, unit: 'entries', prepare: among(hit(small)), repeats: 50 },
    ...missAndHit('long reply', 500, 'KB', (kilobytes) => ({ mock: { bytes: 1000 * kilobytes } })),
  ]),
  purges: growthCase('Purges', SETUPS, [
    { job: 'by key', usual: 1000, unit: 'keys', prepare: (host, count) => () => purge(host, { keys: newKeys(count) }) },
    { job: 'by one tag', usual: 100, unit: 'entries', prepare: purgeByTag, repeats: 1 },
  ]),
};
