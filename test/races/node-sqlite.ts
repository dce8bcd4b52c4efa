import { DatabaseSync } from 'node:sqlite';

/** An in-memory SQLite connection for the SQL store, for tests that hand it their own clock. */
export function memorySql() {
  const database = new DatabaseSync(':memory:');
  const statements = new Map();
  return {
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
}
