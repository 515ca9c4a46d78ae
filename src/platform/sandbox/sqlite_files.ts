/** A database can be a scope by itself, but SQLite keeps part of its data in files beside it. */

import { dirname } from "node:path";
import { infoOf, isWithin, realPath } from "../files/paths.ts";
import { openingOf } from "./runtime_paths.ts";

const HEADER = "SQLite format 3\0";
/** After the header come two bytes of page size, and then the version that stands for write-ahead logging. */
const LOGGED_HEADER = /^.{17,18}\cB\cB/s;
const DATABASE_NAME = /\.(db|sqlite3?)$/i;

export const LOG_SUFFIXES = ["-wal", "-shm"];

/** The real paths of the scopes that are databases, or are empty and may become one, in a folder that is not writable. */
export function loneDatabases(scopes: string[], writable: string[]): string[] {
  return scopes.filter((path) => {
    const info = infoOf(path);
    return info?.isFile && (info.size === 0 ? DATABASE_NAME.test(path) : openingOf(path, HEADER.length) === HEADER);
  }).map((path) => realPath(path)).filter((path) => !writable.some((each) => isWithin(realPath(each), dirname(path))));
}

/**
 * The write-ahead logs of lone databases. Those of a writable one are created now, since a sandbox that mounts its
 * scopes would otherwise keep them in memory, and lose committed rows when the process is killed.
 */
export function logsOf(read: string[], write: string[]): { readable: string[]; writable: string[] } {
  const logs = (database: string): string[] => LOG_SUFFIXES.map((suffix) => database + suffix);
  const isPlain = (path: string): boolean => realPath(path) === path && infoOf(path)?.isFile === true;
  const mayLog = (path: string): boolean => infoOf(path)?.size === 0 || LOGGED_HEADER.test(openingOf(path, 20));
  const writable = loneDatabases(write, write).filter(mayLog).flatMap((database) => {
    const mode = infoOf(database)!.mode! & 0o666;
    for (const log of logs(database)) {
      try {
        Deno.writeTextFileSync(log, "", { createNew: true, mode });
      } catch {
        // It is there already, or SQLite could not create it either.
      }
    }
    return logs(database);
  });
  return { readable: loneDatabases(read, write).flatMap(logs).filter(isPlain), writable: writable.filter(isPlain) };
}
