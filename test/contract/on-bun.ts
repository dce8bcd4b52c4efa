import { openSqlite } from '../../src/server/sqlite-file.ts';
import { SqliteStore } from '../../src/store/sqlite/sqlite-store.ts';
import { answerCall } from './rpc.ts';

const [port, folder] = process.argv.slice(2);
const store = new SqliteStore(openSqlite(folder), Date.now, 1 << 30);
Bun.serve({ hostname: '127.0.0.1', port, fetch: (request) => answerCall(store, request) });
