import { absolutePath } from "../../platform/files/absolute_path.ts";
import { WatchedFile } from "../../platform/files/watched_file.ts";
import { statIfPresent } from "../../platform/files/write_file.ts";

/** A file of policy, with those that it is read together with. Make it before they are read, so that no edit is missed. */
export class FileWatch {
  readonly path: string;
  /** A pipe, as in `--manifest <(…)`, can be read only once, so it is not followed. */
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

/** Whoever reads a file that cannot be reached says why. */
function unlessItFails<T>(look: () => T): T | undefined {
  try {
    return look();
  } catch {
    return undefined;
  }
}
