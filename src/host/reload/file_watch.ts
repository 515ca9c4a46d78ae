import { absolutePath } from "../../platform/files/absolute_path.ts";
import { WatchedFile } from "../../platform/files/watched_file.ts";
import { statIfPresent } from "../../platform/files/write_file.ts";

/** Watches a policy file and the files that are read with it. Create it before reading them, so no edit is missed. */
export class FileWatch {
  readonly path: string;
  /** False for a pipe, as in `--manifest <(…)`, which can be read only once. */
  readonly canBeReread: boolean;
  readonly #files: WatchedFile<object>[];
  #seen: unknown[];

  constructor(path: string, ...others: (string | undefined)[]) {
    const paths = [path, ...others].filter((each) => each !== undefined);
    this.path = absolutePath(path);
    this.canBeReread = paths.every((each) => unlessItFails(() => statIfPresent(each)?.isFile) ?? true);
    this.#files = paths.map((each) => new WatchedFile(each, () => ({})));
    this.#seen = this.#look();
  }

  /** Whether any of the files has changed since this was last asked. */
  hasChanged(): boolean {
    const before = this.#seen;
    this.#seen = this.#look();
    return this.#seen.some((each, index) => each !== before[index]);
  }

  #look(): unknown[] {
    return this.#files.map((file) => unlessItFails(() => file.current()));
  }
}

/** Errors are ignored here, because the code that goes on to read the file reports them. */
function unlessItFails<T>(look: () => T): T | undefined {
  try {
    return look();
  } catch {
    return undefined;
  }
}
