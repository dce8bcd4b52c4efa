// A day of traffic inside one Durable Object, on a hand-moved clock, with workerd's own count of the rows written.
import { DurableObject } from 'cloudflare:workers';
import { createApp } from '../../src/app.ts';
import { loadConfig } from '../../src/config/config.ts';
import { migrate } from '../../src/store/sqlite/schema.ts';
import { SqliteLedger } from '../../src/store/sqlite/sqlite-ledger.ts';
import { SqliteStore } from '../../src/store/sqlite/sqlite-store.ts';
import { ThriftyLedger } from '../../src/store/sqlite/thrifty-ledger.ts';
import { durableSql } from '../../src/worker/durable-sql.ts';
import { workerHost } from '../../src/worker/host.ts';
import { Clock } from '../races/clock.ts';

const DAY_MS = 86_400_000;
const REQUESTS_A_DAY = 100_000;
const ISOLATES = 8;
const NO_PRICES = { of() {}, lists: () => false };
const ANSWERS = {
  'chat/completions': () => ({ choices: [{ message: { content: 'Yes.' }, finish_reason: 'stop' }] }),
  responses: () => ({
    id: `resp_${crypto.randomUUID()}`,
    object: 'response',
    status: 'completed',
    output: [{ type: 'message', content: [{ type: 'output_text', text: 'Yes.' }] }],
  }),
};

export class Day extends DurableObject {
  async live(api, requests) {
    let rows = 0;
    const { storage } = this.ctx;
    const all = (...query) => {
      const cursor = storage.sql.exec(...query);
      const result = cursor.toArray();
      rows += cursor.rowsWritten;
      return result;
    };
    const sql = { ...durableSql(storage), all };
    migrate(sql);
    const clock = new Clock();
    const store = Object.assign(new SqliteStore(sql, { now: clock.now, maxBytes: 1 << 30 }), { isMetered: true });
    const ledger = new ThriftyLedger(new SqliteLedger(sql), clock.after);
    const settings = { providers: { openai: { 'base-url': 'http://127.0.0.1:9', vendor: 'openai' } } };
    const work = new Set();
    const host = {
      ...workerHost(),
      now: clock.now,
      after: clock.after,
      gatherMs: 0,
      nextTurn: async () => {},
      waitUntil: (promise) => work.add(promise),
      fetch: async () => Response.json(ANSWERS[api]()),
    };
    const options = { store, ledger, loadPrices: async () => NO_PRICES, isLocal: () => true };
    const config = loadConfig({ ADMIN_TOKEN: 'admin' }, settings);
    const apps = Array.from({ length: ISOLATES }, () => createApp(config, host, options));
    const rest = () => scheduler.wait(0);

    rows = 0;
    let hits = 0;
    for (let index = 0; index < requests; index++) {
      const content = index % 10 === 0 ? `new ${index}` : 'new 0';
      const prompt = api === 'responses' ? { input: content } : { messages: [{ role: 'user', content }] };
      const body = JSON.stringify({ model: 'm', ...prompt });
      const init = { method: 'POST', body, headers: { 'content-length': `${body.length}` } };
      const reply = await apps[index % ISOLATES].fetch(new Request(`http://localhost/openai/v1/${api}`, init));
      await reply.text();
      if (reply.headers.get('x-cache-status') === 'HIT') hits++;
      else await rest();
      await clock.advance(DAY_MS / REQUESTS_A_DAY, async () => {});
    }
    // Every entry is deleted some day, and that is billed too.
    await clock.advance(60_000, rest);
    clock.jump(400 * DAY_MS);
    while (await store.tidy());
    const counted = [...(await ledger.rows())].filter(([name]) => name.startsWith('model '));
    return { hits, misses: counted[0][1].miss, rowsADay: (rows * REQUESTS_A_DAY) / requests };
  }
}

export default {
  async fetch(request, env) {
    if (request.method === 'GET') return new Response('ready');
    const { api, requests } = await request.json();
    return Response.json(await env.DAY.getByName(api).live(api, requests));
  },
};
