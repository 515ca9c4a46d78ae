import { AT_FDCWD, attempt, call, O_CLOEXEC, O_CREAT, O_EXCL, type RawPath, rawPath } from "./system.ts";

const COUNTS = { folder: 64, file: 192 };
const [RENAME_NOREPLACE, O_RDWR] = [1, 2];

export type SpareKind = keyof typeof COUNTS;

/**
 * Files and folders that are created in advance, with Landlock rules of their own. No rule can be added once the
 * process runs, so a new entry beside a hidden one would have none, and no program in it could start. But a rule
 * follows its file, so the warden renames a spare into place instead of creating the entry.
 */
export class Spares {
  readonly #unused: Record<SpareKind, RawPath[]> = { folder: [], file: [] };

  /** `store` is an empty folder on the file system where they will be used. */
  constructor(readonly store: string) {
    for (const kind of ["folder", "file"] as const) {
      for (let index = 0; index < COUNTS[kind]; index++) {
        const path = rawPath(`${store}/${kind}-${index}`);
        if (kind === "folder") call("mkdirat", AT_FDCWD, path, 0o700);
        else call("close", call("openat", AT_FDCWD, path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0o600));
        this.#unused[kind].push(path);
      }
    }
  }

  get paths(): string[] {
    return Array.from(Deno.readDirSync(this.store), ({ name }) => `${this.store}/${name}`);
  }

  /** Renames a spare to `name`, and returns whether it could. `mode` must already have the umask applied. */
  place(kind: SpareKind, folder: number, name: RawPath, mode: number): boolean {
    const spare = this.#unused[kind].at(-1);
    if (spare === undefined) return false;
    attempt("fchmodat", AT_FDCWD, spare, mode);
    attempt("utimensat", AT_FDCWD, spare, 0, 0);
    if (attempt("renameat2", AT_FDCWD, spare, folder, name, RENAME_NOREPLACE) < 0) return false;
    this.#unused[kind].pop();
    return true;
  }
}
