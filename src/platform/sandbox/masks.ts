import { join } from "node:path";
import { exists, infoOf, isWithin, linkTarget, realPath } from "../files/paths.ts";
import { nodeFs } from "../files/slow_builtins.ts";
import { envFilesIn } from "./env_files.ts";
import { HeldNames } from "./held_names.ts";
import { unchangedInGit } from "./repository.ts";

/** At the top of a scope, the OS sandbox hides these names, and makes `READ_ONLY_NAMES` read-only. */
export const HIDDEN_NAMES = [".env"];
export const READ_ONLY_NAMES = [".git", "node_modules"];

/** Settings that make a client or an editor run something later. The reserved ones may not be created either. */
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

const PROJECT_MARKS = [...READ_ONLY_NAMES, ...CLIENT_NAMES, "package.json", "pyproject.toml"];

/** Real paths to cover, besides the names at the top of each scope. */
export interface Covered {
  hidden: string[];
  readOnly: string[];
  /** The subset that must not be created if it is absent. */
  reserved: string[];
}

export interface MaskedScopes extends Covered {
  readable: string[];
  writable: string[];
  isGitWritable: boolean;
  isServer: boolean;
  /** Paths that stay writable, though a rule would cover them. */
  open?: string[];
  /** Files that must not be created, each with the text of its placeholder. */
  reservedFiles?: Map<string, string>;
  /** Paths that must stay absent if they are absent now. Whatever appears there is set aside. */
  absent?: string[];
  /** What else to set aside once the process has ended. */
  leftBehind?(): string[];
}

/**
 * The paths that the OS sandbox hides or makes read-only inside the scopes, which is what makes it safe to give a
 * repository's root as a scope. Close it when its process ends.
 */
export class Masks {
  readonly hidden: string[];
  readonly readOnly: string[];
  readonly #held = new HeldNames();
  /** Each masked path, with its stamp at launch if it was there. */
  readonly #watched: [path: string, stamp: string | undefined][];
  #leftBehind: MaskedScopes["leftBehind"];

  constructor(scopes: MaskedScopes) {
    const [readable, writable] = [foldersAmong(scopes.readable), foldersAmong(scopes.writable)];
    const envFiles = [...new Set([...readable, ...writable])].map((scope) => [scope, envFilesIn(scope)] as const);
    // Git shows such a file anyway, and would take it for emptied if it were hidden.
    const tracked = envFiles.flatMap(([scope, files]) => unchangedInGit(scope, files));
    const hidden = [...envFiles.flatMap(([, files]) => files), ...scopes.hidden]
      .filter((path) => !tracked.includes(path));
    const named = writable.flatMap((scope) => [...READ_ONLY_NAMES, ...CLIENT_NAMES].map((name) => join(scope, name)));
    // A worktree's `.git` is a file that says which folder git uses, and git never needs to write it.
    const isOpen = (path: string): boolean => scopes.isGitWritable && path.endsWith("/.git") && !infoOf(path)?.isFile;
    const readOnly = [...named.filter((path) => !isOpen(path)), ...scopes.readOnly, ...tracked]
      .filter((path) => !scopes.open?.includes(path));

    for (const path of scopes.reserved) this.#held.reserve(path);
    for (const [path, text] of scopes.reservedFiles ?? []) this.#held.reserve(path, text);
    for (const scope of writable) {
      // A plain data folder gets no placeholders, since they would get in the way of a handler that reads all of it.
      const isOpenedByClients = scopes.isServer || PROJECT_MARKS.some((name) => exists(join(scope, name)));
      for (const path of RESERVED_NAMES.map((name) => join(scope, name))) {
        if (isOpenedByClients) this.#held.reserve(path);
        else this.#held.keepAbsent(path);
      }
    }
    for (const path of named) if (linkTarget(path) !== undefined) this.#held.keepLink(path);

    for (const path of scopes.absent ?? []) if (!exists(path) && !linkTarget(path)) this.#held.keepAbsent(path);
    this.#leftBehind = scopes.leftBehind;
    this.#watched = [...new Set([...hidden, ...readOnly])].map((path) => [path, stampOf(path)]);
    // A link's target outside the scopes is not masked, since the mount would reveal that it exists, or its contents.
    this.hidden = presentIn([...readable, ...writable], hidden);
    this.readOnly = presentIn(writable, readOnly);
  }

  /**
   * Whether the masks still hold. A mask covers a file as it was at launch, so it is lost when the file is replaced
   * from outside, and does not cover a file that is created later.
   */
  get areIntact(): boolean {
    // This runs before every call, and a `stat` that fails costs ten times as much as `existsSync`.
    const areIntact = this.#watched.every(([path, stamp]) =>
      stamp === undefined ? !nodeFs().existsSync(path) : stampOf(path) === stamp
    );
    // Otherwise the next launch would treat what this process left behind as the user's own.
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
}

/** Inode numbers are reused, so the times are needed too in order to tell two files apart. */
function stampOf(path: string): string | undefined {
  const info = infoOf(path);
  return info && `${info.ino} ${info.birthtime?.getTime()} ${info.isFile && info.mtime?.getTime()}`;
}

function foldersAmong(paths: string[]): string[] {
  return [...new Set(paths.map((path) => realPath(path)))].filter((path) => infoOf(path)?.isDirectory);
}

function presentIn(scopes: string[], paths: string[]): string[] {
  const real = [...new Set(paths.filter(exists).map((path) => realPath(path)))];
  return real.filter((path) =>
    scopes.some((scope) => isWithin(scope, path)) && !real.some((other) => other !== path && isWithin(other, path))
  );
}
