import { statIfPresent } from "../files/write_file.ts";
import { createSideFile, removeSideFile, sideFileIds, sideFilePath } from "./side_files.ts";

/**
 * Marks this process as the live owner of runs, by holding a lock on a file beside the journal. The system drops the
 * lock however the process ends, so a dead owner blocks nothing, and a reused process id fools nobody.
 */
export class Owner {
  readonly id: string = crypto.randomUUID();
  readonly #path: string;
  readonly #file: Deno.FsFile;

  constructor(journalPath: string) {
    this.#path = sideFilePath(journalPath, "owner", this.id);
    // Checking each other owner also removes the files of those that were killed.
    for (const id of sideFileIds(journalPath, "owner")) isAlive(journalPath, id);
    for (;;) {
      this.#file = createSideFile(this.#path, journalPath);
      this.#file.lockSync(true);
      // Before the lock was taken, another process may have removed the file as a dead owner's. If so, try again.
      if (statIfPresent(this.#path)) break;
      this.#file.close();
    }
  }

  close(): void {
    this.#file.close();
    removeSideFile(this.#path);
  }
}

/** Whether the owner `id` is still running, or may be. The file of one that is not is cleared away. */
export function isAlive(journalPath: string, id: string): boolean {
  try {
    const path = sideFilePath(journalPath, "owner", id);
    using file = Deno.openSync(path);
    if (!file.tryLockSync(false)) return true;
    removeSideFile(path);
    return false;
  } catch (thrown) {
    // Any other error, such as running out of descriptors, counts as alive. A wrong "dead" would execute runs twice.
    return !(thrown instanceof Deno.errors.NotFound);
  }
}

export function hasLiveOwner(journalPath: string): boolean {
  return sideFileIds(journalPath, "owner").some((id) => isAlive(journalPath, id));
}
