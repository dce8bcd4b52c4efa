import { Database } from 'bun:sqlite';
import { existsSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { MB } from '../limits.ts';
import { createSchema, type Sql, type SqlValue } from '../store/sqlite/schema.ts';
import { newLogId } from '../store/store.ts';
import { prepareDataFolder, unwritable } from './data-folder.ts';
import { codeOf, Failure } from './failure.ts';

/** A check reads the whole file. A larger one is checked only after a query has met damage, so that starts stay quick. */
const CHECKED_UP_TO_BYTES = 64 * MB;
const BUSY_TIMEOUT_MS = 2000;

const fileIn = (folder: string) => join(folder, 'reprise.sqlite');
const suspectMark = (file: string) => `${file}.suspect`;
const isDamage = (error: unknown) => /^SQLITE_(CORRUPT|NOTADB)/.test(codeOf(error));

export function openSqlite(folder: string): Sql & { close(): void } {
  const file = fileIn(folder);
  const database = new Database(file, { create: true });
  try {
    database.run(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL`);
    // Purged answers are overwritten, not just unlinked, wherever that costs no extra I/O.
    database.run('PRAGMA secure_delete = FAST');
  } catch (error) {
    database.close();
    throw error;
  }
  const atomically = database.transaction((work: () => unknown) => work()).immediate;
  return {
    all<Row>(statement: string, ...parameters: SqlValue[]) {
      try {
        return database.query(statement).all(...parameters) as Row[];
      } catch (error) {
        if (isDamage(error)) writeFileSync(suspectMark(file), '');
        throw error;
      }
    },
    transaction<T>(work: () => T, durable = false) {
      if (!durable) return atomically(work) as T;
      database.run('PRAGMA synchronous = FULL');
      try {
        return atomically(work) as T;
      } finally {
        database.run('PRAGMA synchronous = NORMAL');
      }
    },
    close: () => database.close(),
  };
}

/** Leaves a sound database in the folder. Runs once, before any worker opens it. */
export function prepareSqlite(folder: string, log: (line: string) => void): void {
  prepareDataFolder(folder);
  const file = fileIn(folder);
  if (!isSound(folder)) {
    const aside = `${file}.damaged-${new Date().toISOString().replace(/[:.]/g, '-')}`;
    for (const suffix of ['', '-wal', '-shm']) if (existsSync(file + suffix)) renameSync(file + suffix, aside + suffix);
    log(`${file} is damaged. It was moved aside to ${aside}, and the cache starts empty.`);
    isSound(folder);
  }
  rmSync(suspectMark(file), { force: true });
}

function isSound(folder: string): boolean {
  const file = fileIn(folder);
  let sql: ReturnType<typeof openSqlite> | undefined;
  try {
    sql = openSqlite(folder);
    createSchema(sql, newLogId());
    if (statSync(file).size > CHECKED_UP_TO_BYTES && !existsSync(suspectMark(file))) return true;
    return sql.all<{ quick_check: string }>('PRAGMA quick_check(1)')[0]?.quick_check === 'ok';
  } catch (error) {
    if (isDamage(error)) return false;
    if (/^SQLITE_(CANTOPEN|READONLY|PERM|IOERR|FULL)/.test(codeOf(error))) throw unwritable(folder, error);
    throw new Failure(`Cannot use ${file}: ${(error as Error).message}. Choose another folder with --data.`);
  } finally {
    sql?.close();
  }
}
