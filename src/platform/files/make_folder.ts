import { basename, join, resolve } from "node:path";
import { inheritOwner } from "./ownership.ts";
import { exists, lineage } from "./paths.ts";

const OWN_FOLDER = ".touba";

/** Makes a folder and those above it, each with the owner of the one that holds it. */
export function makeFolder(path: string, mode?: number): void {
  if (exists(path)) return;
  const missing = lineage(resolve(path)).filter((folder) => !exists(folder));
  Deno.mkdirSync(path, { recursive: true, mode });
  for (const folder of missing.toReversed()) inheritOwner(folder);
  keepOutOfGit(missing);
}

/** Makes the folder of a journal or a secret store. A `.touba` that was already there is kept out of git too. */
export function makePrivateFolder(path: string): void {
  makeFolder(path, 0o700);
  keepOutOfGit(lineage(resolve(path)).slice(0, 2));
}

/** Nothing in `.touba` is meant to be committed, and the repository's own `.gitignore` may know nothing of it. */
function keepOutOfGit(folders: string[]): void {
  const own = folders.find((folder) => basename(folder) === OWN_FOLDER);
  if (own === undefined) return;
  const file = join(own, ".gitignore");
  try {
    Deno.writeTextFileSync(file, "*\n", { createNew: true });
  } catch {
    // There is one already, or the folder is read-only.
    return;
  }
  inheritOwner(file);
}
