import { DatabaseSync } from 'node:sqlite';
import { migrate } from '../../src/store/sqlite/schema.ts';

/** An in-memory SQLite connection for the SQL store, for tests that hand it their own clock. */
export function memorySql(file = ':memory:') {
  const database = new DatabaseSync(file);
  const statements = new Map();
  const pragma = (name) => sql.all(`PRAGMA ${name}`)[0][name];
  const sql = {
    snapshot: (work) => work(),
    usedBytes: () => (pragma('page_count') - pragma('freelist_count')) * pragma('page_size'),
    pause: async () => {},
    all(statement, ...parameters) {
      if (!statements.has(statement)) statements.set(statement, database.prepare(statement));
      return statements.get(statement).all(...parameters);
    },
    transaction(work) {
      database.exec('BEGIN');
      try {
        const result = work();
        database.exec('COMMIT');
        return result;
      } catch (error) {
        database.exec('ROLLBACK');
        throw error;
      }
    },
  };
  migrate(sql);
  return sql;
}
