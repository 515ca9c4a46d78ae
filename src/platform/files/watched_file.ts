import { absolutePath } from "./absolute_path.ts";
import { statIfPresent } from "./write_file.ts";

/** File times are coarse, so two writes this close together can leave the same size and the same times. */
const SETTLING_MS = 20;

/** Caches what is read from a file. While the file is unchanged, getting it costs one `stat`. */
export class WatchedFile<Content> {
  readonly #read: () => Content;
  readonly #path: string;
  #last: { stamp: string | undefined; content: Content } | undefined;

  constructor(path: string, read: (path: string) => Content) {
    this.#path = absolutePath(path);
    this.#read = () => read(absolutePath(path) === this.#path ? path : this.#path);
  }

  /** The same object for as long as the file is the same. */
  current(): Content {
    const info = statIfPresent(this.#path);
    const changedAt = info?.mtime?.getTime() ?? 0;
    // A pipe, as in `--secrets <(…)`, can be read only once.
    const stamp = info?.isFile ? `${info.ino} ${info.size} ${changedAt} ${info.ctime?.getTime()}` : `${!info}`;
    if (this.#last?.stamp !== stamp) {
      const isSettled = !info?.isFile || Math.abs(Date.now() - changedAt) > SETTLING_MS;
      this.#last = { stamp: isSettled ? stamp : undefined, content: this.#read() };
    }
    return this.#last.content;
  }
}
