import { openSqlite, prepareSqlite } from '../../src/server/sqlite-file.ts';
import { SqliteStore } from '../../src/store/sqlite/sqlite-store.ts';
import { answerCall } from './rpc.ts';

const [port, folder, sharing] = process.argv.slice(2);
const maxBytes = 1 << 30;
await prepareSqlite(folder, maxBytes, console.log);
const store = new SqliteStore(openSqlite(folder, maxBytes), {
  now: Date.now,
  maxBytes,
  isShared: sharing === 'shared',
});
Bun.serve({ hostname: '127.0.0.1', port, fetch: (request) => answerCall(store, request) });
