import { dirname } from "node:path";
import { collect } from "../../core/authority/grants/preflight.ts";
import { fileError } from "../files/file_error.ts";
import { exists, infoOf } from "../files/paths.ts";
import { helperCommand } from "./helper_command.ts";
import type { Masks } from "./masks.ts";

/**
 * Restores a running client's masks. A mask is lost when its file is replaced from outside, as an editor or `git
 * config` does. A server is simply restarted then, but a client cannot be.
 */
export class MaskKeeper {
  /** The paths that were uncovered for a moment. */
  readonly replaced = new Set<string>();
  /** Resolves with a path that could not be covered again. End the process then. */
  readonly failed: Promise<string>;
  readonly #watcher: Deno.FsWatcher;
  readonly #covered = new Map<string, Deno.FsFile>();

  /** `generation` is how many levels below `root` the first process inside the sandbox is. */
  constructor(private readonly masks: Masks, private readonly root: number, private readonly generation: number) {
    const paths = [...masks.hidden, ...masks.readOnly];
    this.#watcher = Deno.watchFs([...new Set(paths.map((path) => dirname(path)))], { recursive: false });
    for (const path of paths) this.#hold(path);
    this.failed = this.#keep();
  }

  close(): void {
    this.#watcher.close();
    for (const file of this.#covered.values()) file.close();
    this.#covered.clear();
  }

  /** Keeps the file open so that its inode number is not reused. The lock makes `rewriteFile` write it in place. */
  #hold(path: string): void {
    const file = infoOf(path)?.isFile || infoOf(path)?.isDirectory ? collect([], () => openToRead(path)) : undefined;
    if (!file) return;
    file.tryLockSync(false);
    this.#covered.get(path)?.close();
    this.#covered.set(path, file);
  }

  async #keep(): Promise<string> {
    for await (const { paths } of this.#watcher) {
      for (const path of paths) {
        const [before, now] = [this.#covered.get(path)?.statSync(), infoOf(path)];
        if (!before || !now || before.ino === now.ino) continue;
        this.#hold(path);
        this.replaced.add(path);
        if (!await this.#cover(path) && exists(path)) return path;
      }
    }
    return await new Promise(() => {});
  }

  async #cover(path: string): Promise<boolean> {
    const { command, args, ...options } = helperCommand("cover_again.ts");
    const kind = this.masks.hidden.includes(path) ? "hidden" : "read-only";
    const job = [`${this.root}`, `${this.generation}`, kind, path];
    const covering = Promise.try(() =>
      new Deno.Command(command, { ...options, args: [...args, ...job], clearEnv: true }).output()
    );
    return await covering.then(({ success }) => success, () => false);
  }
}

function openToRead(path: string): Deno.FsFile {
  try {
    return Deno.openSync(path);
  } catch (thrown) {
    throw fileError(thrown, "read", path);
  }
}
