/** What a repository needs from outside its own folder in order to work as a scope. */

import { Buffer } from "node:buffer";
import { basename, join, relative, resolve } from "node:path";
import { findProgram } from "../files/find_program.ts";
import { exists, infoOf, isFile, isWithin, linkTarget, realPath } from "../files/paths.ts";
import { nodeCrypto } from "../files/slow_builtins.ts";
import { openingOf } from "./runtime_paths.ts";

const MAX_BYTES = 4096;
const MAX_INDEX_BYTES = 256 * 1024 * 1024;

/**
 * The folders in which git keeps a linked worktree or a submodule. A tool could have written the `.git` file that names
 * them, so they count only if they point back to this scope.
 */
export function gitFoldersOf(scope: string): string[] {
  const read = (folder: string, file: string, pattern: RegExp = /^(.+)/): string | undefined => {
    const [, path] = isFile(join(folder, file)) && pattern.exec(openingOf(join(folder, file), MAX_BYTES)) || [];
    return path && realPath(resolve(folder, path));
  };
  const own = read(scope, ".git", /^gitdir: (.+)/) ?? realPath(join(scope, ".git"));
  if (own === join(scope, ".git")) return [];
  if (read(own, "config", /^\s*worktree = (.+)/m) === scope) return [own];
  const common = resolve(own, "../..");
  const isWorktree = read(own, "gitdir") === join(scope, ".git") && read(own, "commondir") === common;
  // The folder must be outside the scope, or a tool could forge it and so gain access to a parent folder.
  return isWorktree && !isWithin(scope, own) && own === join(common, "worktrees", basename(own)) &&
      isFile(join(common, "HEAD"))
    ? [common]
    : [];
}

/**
 * Those of `files`, in the repository at `scope`, that are just as git has them. The index is searched and git is not
 * asked, since a tool may have written settings that make git run a program.
 */
export function unchangedInGit(scope: string, files: string[]): string[] {
  const isModest = (path: string): boolean => isFile(path) && infoOf(path)!.size < MAX_INDEX_BYTES;
  const candidates = files.filter((path) => isModest(path) && linkTarget(path) === undefined);
  if (candidates.length === 0) return [];
  const dotGit = join(scope, ".git");
  const own = gitFoldersOf(scope).length > 0 && /^gitdir: (.+)/.exec(openingOf(dotGit, MAX_BYTES))?.[1];
  const indexFile = resolve(scope, own || dotGit, "index");
  try {
    const index = Buffer.from(isModest(indexFile) ? Deno.readFileSync(indexFile) : []);
    return candidates.filter((path) => {
      const [bytes, name] = [Deno.readFileSync(path), Buffer.from(relative(scope, path))];
      const id = nodeCrypto().createHash("sha1").update(`blob ${bytes.length}\0`).update(bytes).digest();
      // An entry ends with its blob's id, two bytes for the length of its name, and that name.
      return bytes.length > 0 &&
        index.includes(Buffer.concat([id, Buffer.of(0, name.length), name, Buffer.of(0)]));
    });
  } catch {
    // What this user cannot read stays hidden.
    return [];
  }
}

/** The packages that a scope shares with another checkout by a link. */
export function linkedPackagesOf(scope: string): string[] {
  const link = join(scope, "node_modules");
  return linkTarget(link) !== undefined && basename(realPath(link)) === "node_modules" ? [link] : [];
}

/** The variables that give a commit the author that the user's own would have. A sandbox cannot see `~/.gitconfig`. */
export function gitIdentity(scopes: string[]): Record<string, string> {
  const git = findProgram("git");
  if (!git) return {};
  const repositories = scopes.filter((scope) => exists(join(scope, ".git")));
  const variables: Record<string, string> = {};
  for (const part of ["NAME", "EMAIL"]) {
    const [value, ...others] = new Set((repositories.length > 0 ? repositories : ["/"]).map((cwd) => {
      const { stdout } = new Deno.Command(git, { args: ["config", `user.${part}`], cwd, stdin: "null" }).outputSync();
      return new TextDecoder().decode(stdout).trim();
    }));
    // The variable is set only if all repositories agree, since it would override the setting of each.
    if (value && others.length === 0) variables[`GIT_AUTHOR_${part}`] = variables[`GIT_COMMITTER_${part}`] = value;
  }
  return variables;
}
