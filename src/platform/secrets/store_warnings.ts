import { basename, dirname } from "node:path";
import { isWellWatched, WELL_WATCHED_BYTES } from "../../core/authority/leaks/leak_guard.ts";
import type { Diagnostic } from "../../core/errors/diagnostic.ts";

export function warnIfShort(handle: string, value: string): Diagnostic[] {
  if (isWellWatched(value)) return [];
  return [{
    severity: "warning",
    code: "SecretValueTooShort",
    message: `the value of ${handle} is under ${WELL_WATCHED_BYTES} bytes, which is too short to be watched well`,
    help:
      "use a longer one: this one passes unnoticed once encoded, and any data that contains it by chance is refused",
  }];
}

export function warnIfGitWouldCommit(file: string): Diagnostic[] {
  if (!wouldGitCommit(Deno.realPathSync(file))) return [];
  return [{
    severity: "warning",
    code: "SecretStoreNotIgnored",
    message: `git would commit ${file}, and the values in it`,
    help: "list it in .gitignore; if git tracks it already, remove it with git rm --cached and replace its keys",
  }];
}

function wouldGitCommit(path: string): boolean {
  const NOT_IGNORED = 1;
  const args = ["check-ignore", "--quiet", `./${basename(path)}`];
  try {
    return new Deno.Command("git", { args, cwd: dirname(path) }).outputSync().code === NOT_IGNORED;
  } catch {
    // Without git, nothing gets committed from this machine.
    return false;
  }
}
