// A file for each purge that a write has made necessary. The next server to start in the folder pays what is left.

import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Debts } from '../host.ts';
import { prepareDataFolder } from './data-folder.ts';
import { codeOf } from './failure.ts';

const folderIn = (data: string) => join(data, 'reprise.owed');

export function debtsIn(data: string, log: (line: string) => void): Debts {
  const folder = folderIn(data);
  let hasWarned = false;
  return {
    async note(id, targets) {
      try {
        prepareDataFolder(data);
        await mkdir(folder, { recursive: true });
        await writeFile(join(folder, id), targets.join(' '));
      } catch (error) {
        if (!hasWarned)
          log(`Cannot write to ${folder} (${codeOf(error)}). A purge that is owed is lost if the server ends.`);
        hasWarned = true;
      }
    },
    settle: (id) => rm(join(folder, id), { force: true }).catch(() => {}),
  };
}

export function leftDebts(data: string): { id: string; targets: string[] }[] {
  const folder = folderIn(data);
  return (existsSync(folder) ? readdirSync(folder) : []).flatMap((id) => {
    try {
      return [{ id, targets: readFileSync(join(folder, id), 'utf8').match(/\S+/g) ?? [] }];
    } catch {
      // A sibling has settled it meanwhile.
      return [];
    }
  });
}
