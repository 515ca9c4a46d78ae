/** The files that a process keeps beside a journal, each named by its kind and the process's owner id. */
import { basename, dirname } from "node:path";
import { inheritOwner } from "../files/ownership.ts";

type Kind = "owner" | "spool";

/** Uses the journal's real path, so that processes which reach it through different links see the same files. */
export function sideFilePath(journalPath: string, kind: Kind, id: string): string {
  return `${Deno.realPathSync(journalPath)}-${kind}-${id}`;
}

/** The ids of the processes that have such a file, or had when they died. */
export function sideFileIds(journalPath: string, kind: Kind): string[] {
  const prefix = sideFilePath(journalPath, kind, "");
  const start = basename(prefix);
  const names = Array.from(Deno.readDirSync(dirname(prefix)), ({ name }) => name);
  return names.filter((name) => name.startsWith(start)).map((name) => name.slice(start.length));
}

export function createSideFile(path: string, journalPath: string): Deno.FsFile {
  const file = Deno.openSync(path, { createNew: true, append: true, mode: 0o600 });
  // Under sudo the file would be root's, and the journal's own user could not open it.
  inheritOwner(path, journalPath);
  return file;
}

export function removeSideFile(path: string): void {
  try {
    Deno.removeSync(path);
  } catch (thrown) {
    if (!(thrown instanceof Deno.errors.NotFound)) throw thrown;
  }
}
