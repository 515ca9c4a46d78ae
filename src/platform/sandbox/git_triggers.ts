/**
 * Finds the files that make git run something. A sandboxed client may commit, but must not leave such a file behind for
 * a git that runs outside the sandbox.
 */

import { basename, dirname, join, resolve } from "node:path";
import { collect } from "../../core/authority/grants/preflight.ts";
import { findProgram } from "../files/find_program.ts";
import { exists, infoOf, isFile, isWithin, linkTarget, realPath } from "../files/paths.ts";
import { readText } from "../files/read_text.ts";
import { entriesOf, type FolderListing } from "./list_folders.ts";

/**
 * The settings that `git init` and `git clone` write, plus a name and an email. None names a program or another file.
 */
const PLAIN_SETTING = new RegExp(
  [
    /\[(core|user|extensions|(remote|branch|submodule) "[^"\\]*")\]/,
    /(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|symlinks|objectformat) = \w+/,
    /(name|email|url|fetch|remote|merge|active) = [^\\]*/,
  ].map(({ source }) => `^\\s*${source}$`).join("|"),
);
const IN_GIT_FOLDER = ["config", "config.worktree", "commondir", "hooks"];
const REBASE_STEPS = "rebase-merge/git-rebase-todo";

/** Searches every repository in a listing. Git recognises a repository by its contents, whatever its name. */
export function gitTriggersIn(listing: FolderListing): string[] {
  const found: string[] = [];
  for (const [folder, entries] of listing) {
    const has = (name: string): boolean => entries.some((entry) => entry.name === name);
    const isGitFolder = has("commondir") || (has("objects") && has("refs") && (has("HEAD") || folder.endsWith(".git")));
    if (isGitFolder) found.push(...IN_GIT_FOLDER.filter(has).map((name) => join(folder, name)));
    if (isGitFolder && exists(join(folder, REBASE_STEPS))) found.push(join(folder, REBASE_STEPS));
    if (entries.some(({ name, isDirectory }) => name === ".git" && !isDirectory)) found.push(join(folder, ".git"));
  }
  return found;
}

/**
 * Whether a file can be made read-only. A rebase must rewrite its list of steps, and masking a `.git` link would freeze
 * the whole folder that it points to.
 */
export function canBeFrozen(path: string): boolean {
  return !path.endsWith(REBASE_STEPS) && (basename(path) !== ".git" || linkTarget(path) === undefined);
}

/**
 * Whether such a file cannot run anything. If it points to another git folder, that must be one that is searched too.
 */
export function isHarmless(path: string, folders: string[]): boolean {
  const staysInside = (target: string): boolean => {
    const real = realPath(resolve(dirname(path), target));
    return exists(join(real, "HEAD")) && folders.some((folder) => isWithin(folder, real));
  };
  const name = basename(path);
  if (linkTarget(path) !== undefined) return name === ".git" && staysInside(".git");
  if (name === "hooks") return entriesOf(path).every((entry) => entry.name.endsWith(".sample"));
  if (!isFile(path)) return infoOf(path)?.isDirectory ?? true;
  const text = collect([], () => readText(path));
  const lines = text?.split("\n").filter((line) => line !== "");
  if (!lines) return false;
  if (path.endsWith(REBASE_STEPS)) return !lines.some((line) => /^\s*(x|exec)\s/.test(line));
  if (name.startsWith("config")) return lines.every((line) => PLAIN_SETTING.test(line));
  return lines.length === 1 && /^[^\r\0]*$/.test(lines[0]!) && staysInside(lines[0]!.replace(/^gitdir: /, ""));
}

/** The folder of hooks and the included files that a repository's settings name, which may lie in its working tree. */
export function namedByGitSettings(scope: string): { hooks: string[]; included: string[] } {
  const git = findProgram("git");
  const args = [
    "config",
    "-z",
    "--show-origin",
    "--path",
    "--get-regexp",
    "^(core\\.hookspath|include(if\\..*)?\\.path)$",
  ];
  const output = git && exists(join(scope, ".git")) &&
    new Deno.Command(git, { args, cwd: scope, stdin: "null" }).outputSync().stdout;
  const settings = [...new TextDecoder().decode(output || undefined).matchAll(/file:([^\0]*)\0(.*)\n([^\0]+)\0/g)];
  const { hooks = [], included = [] } = Object.groupBy(
    settings,
    ([, , key]) => key === "core.hookspath" ? "hooks" : "included",
  );
  return {
    hooks: hooks.map(([, , , path]) => realPath(resolve(scope, path!))),
    included: included.map(([, file, , path]) => realPath(resolve(scope, dirname(file!), path!))),
  };
}
