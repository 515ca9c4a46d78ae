import { join } from "node:path";
import { exists, infoOf, isWithin, linkTarget, realPath } from "../files/paths.ts";
import { HeldNames } from "./held_names.ts";

/** At the top of a scope, the OS sandbox hides the first kind and makes the second read-only. */
export const HIDDEN_NAMES = [".env"];
export const READ_ONLY_NAMES = [".git", "node_modules"];

/** These make a client or an editor run something later. The first kind may not be made either. */
const RESERVED_NAMES = [".mcp.json", ".claude", ".cursor", ".vscode", ".codex", ".gemini"];
export const CLIENT_NAMES = [
  ...RESERVED_NAMES,
  ".windsurf",
  ".zed",
  ".idea",
  ".roo",
  ".kiro",
  ".husky",
  "opencode.json",
];

/** A template holds no key, and git tracks it. */
const ENV_VARIANT = /^\.env\.(?!(.+\.)?(example|sample|template|dist)$)/;

const PROJECT_MARKS = [...READ_ONLY_NAMES, ...CLIENT_NAMES, "package.json", "pyproject.toml"];

/** Real paths to cover, besides the names at the top of each scope. */
export interface Covered {
  hidden: string[];
  readOnly: string[];
  /** Those of them that must not be made while they are absent. */
  reserved: string[];
}

export interface MaskedScopes extends Covered {
  readable: string[];
  writable: string[];
  isGitWritable: boolean;
  isServer: boolean;
  /** Paths that stay writable, though a rule would cover them. */
  open?: string[];
  /** Files that must not be made, and what stands in each while it is absent. */
  reservedFiles?: Map<string, string>;
  /** Whatever appears at one of these that is absent now is set aside. */
  absent?: string[];
  /** What else to set aside once the process has ended. */
  leftBehind?(): string[];
}

/** What the OS sandbox covers inside the scopes, so that a repository's root can be one. Close it with its process. */
export class Masks {
  readonly hidden: string[];
  readonly readOnly: string[];
  readonly #held = new HeldNames();
  readonly #watched: string[];
  readonly #stamp: string;
  #leftBehind: MaskedScopes["leftBehind"];

  constructor(scopes: MaskedScopes) {
    const [readable, writable] = [foldersAmong(scopes.readable), foldersAmong(scopes.writable)];
    const hidden = [...[...readable, ...writable].flatMap(envFilesIn), ...scopes.hidden];
    const named = writable.flatMap((scope) => [...READ_ONLY_NAMES, ...CLIENT_NAMES].map((name) => join(scope, name)));
    // A worktree's `.git` is a file that says which folder git uses, and git never needs to write it.
    const isOpen = (path: string): boolean => scopes.isGitWritable && path.endsWith("/.git") && !infoOf(path)?.isFile;
    const readOnly = [...named.filter((path) => !isOpen(path)), ...scopes.readOnly]
      .filter((path) => !scopes.open?.includes(path));

    for (const path of scopes.reserved) this.#held.reserve(path);
    for (const [path, text] of scopes.reservedFiles ?? []) this.#held.reserve(path, text);
    for (const scope of writable) {
      // A handler may go through all that its data folder holds, and placeholders would be in its way.
      const isOpenedByClients = scopes.isServer || PROJECT_MARKS.some((name) => exists(join(scope, name)));
      for (const path of RESERVED_NAMES.map((name) => join(scope, name))) {
        if (isOpenedByClients) this.#held.reserve(path);
        else this.#held.keepAbsent(path);
      }
    }
    for (const path of named) if (linkTarget(path) !== undefined) this.#held.keepLink(path);

    for (const path of scopes.absent ?? []) if (!exists(path) && !linkTarget(path)) this.#held.keepAbsent(path);
    this.#leftBehind = scopes.leftBehind;
    this.#watched = [...hidden, ...readOnly];
    this.#stamp = this.#stampNow();
    // Covering what a link leads to outside the scopes would show that it is there, or even what it holds.
    this.hidden = presentIn([...readable, ...writable], hidden);
    this.readOnly = presentIn(writable, readOnly);
  }

  /** A mask covers one file as it was at the start, so it is lost when that file is replaced from outside, and covers no new one. */
  get areIntact(): boolean {
    const areIntact = this.#stampNow() === this.#stamp;
    // The next process would otherwise take what this one left for the user's own.
    if (!areIntact) this.#held.mend();
    return areIntact;
  }

  /** The new names of what was set aside. */
  get setAside(): string[] {
    return this.#held.setAside;
  }

  close(): void {
    for (const path of this.#leftBehind?.() ?? []) this.#held.keepAbsent(path);
    this.#leftBehind = undefined;
    this.#held.close();
  }

  /** The system gives a freed inode's number to the next file, so the times tell two files apart. */
  #stampNow(): string {
    return this.#watched.map((path) => {
      const info = infoOf(path);
      return info && [info.ino, info.birthtime?.getTime(), info.isFile && info.mtime?.getTime()];
    }).join(";");
  }
}

function foldersAmong(paths: string[]): string[] {
  return [...new Set(paths.map((path) => realPath(path)))].filter((path) => infoOf(path)?.isDirectory);
}

/** The usual names are watched even while they are absent. */
function envFilesIn(folder: string): string[] {
  const names = new Set([...HIDDEN_NAMES, ".env.local"]);
  try {
    for (const { name, isDirectory } of Deno.readDirSync(folder)) {
      if (ENV_VARIANT.test(name) && !isDirectory) names.add(name);
    }
  } catch {
    // The process runs as this user, and cannot list it either.
  }
  return Array.from(names, (name) => join(folder, name));
}

function presentIn(scopes: string[], paths: string[]): string[] {
  const real = [...new Set(paths.filter(exists).map((path) => realPath(path)))];
  return real.filter((path) =>
    scopes.some((scope) => isWithin(scope, path)) && !real.some((other) => other !== path && isWithin(other, path))
  );
}
