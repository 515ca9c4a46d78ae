import { join } from "node:path";
import { infoOf, realPath } from "../files/paths.ts";

/** Below a scope, the OS sandbox hides the first kind and makes the second read-only. */
export const HIDDEN_NAMES = [".env"];
export const READ_ONLY_NAMES = [".git", "node_modules"];

/** What the OS sandbox covers inside the scopes, so that a repository's root can be one. */
export class Masks {
  readonly hidden: string[];
  readonly readOnly: string[];
  readonly #watched: string[];
  readonly #stamp: string;

  constructor(readable: string[], writable: string[], isGitWritable: boolean, alsoHidden: string[]) {
    const below = (scopes: string[], names: string[]): string[] =>
      scopes.flatMap((scope) => names.map((name) => join(realPath(scope), name)));
    const hidden = [...below([...readable, ...writable], HIDDEN_NAMES), ...alsoHidden];
    const readOnly = below(writable, READ_ONLY_NAMES.filter((name) => name !== ".git" || !isGitWritable));
    this.#watched = [...hidden, ...readOnly];
    this.#stamp = this.#stampNow();
    this.hidden = present(hidden);
    this.readOnly = present(readOnly);
  }

  /** A mask covers one file as it was at the start, so it is lost when that file is replaced from outside, and covers no new one. */
  get areIntact(): boolean {
    return this.#stampNow() === this.#stamp;
  }

  /** The system gives a freed inode's number to the next file, so the times tell two files apart. */
  #stampNow(): string {
    return this.#watched.map((path) => {
      const info = infoOf(path);
      return info && [info.ino, info.birthtime?.getTime(), info.isFile && info.mtime?.getTime()];
    }).join(";");
  }
}

function present(paths: string[]): string[] {
  return [...new Set(paths.filter((path) => infoOf(path)).map((path) => realPath(path)))];
}
