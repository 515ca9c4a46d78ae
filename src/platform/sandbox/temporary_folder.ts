import { dirname, join } from "node:path";

const open = new Set<TemporaryFolder>();
addEventListener("unload", () => open.forEach((folder) => folder.close()));

/** The suffix of a folder whose creator holds a lock on it. The system drops the lock however that process ends. */
const HELD = ".held";
const swept = new Set<string>();

/** A private folder that is removed when it is closed or Touba exits, or else by the next Touba that makes one. */
export class TemporaryFolder {
  readonly path: string;
  #lock: Deno.FsFile | undefined;

  /** `prefix` begins with `touba-`. */
  constructor(prefix: string, parent?: string) {
    this.path = Deno.makeTempDirSync({ prefix, dir: parent });
    open.add(this);
    // Windows cannot open a folder as a file.
    if (Deno.build.os === "windows") return;
    sweep(dirname(this.path));
    this.#lock = Deno.openSync(this.path);
    this.#lock.lockSync(true);
    Deno.renameSync(this.path, this.path += HELD);
  }

  close(): void {
    if (!open.delete(this)) return;
    try {
      Deno.removeSync(this.path, { recursive: true });
    } catch {
      // Something else removed it first, or the process left something that cannot be removed.
    }
    this.#lock?.close();
  }
}

/** Removes the folders that killed processes of this user left in `parent`. */
function sweep(parent: string): void {
  if (swept.has(parent)) return;
  swept.add(parent);
  for (const { name, isDirectory } of entriesOf(parent)) {
    if (!isDirectory || !name.startsWith("touba-") || !name.endsWith(HELD)) continue;
    try {
      using folder = Deno.openSync(join(parent, name));
      if (folder.statSync().uid !== Deno.uid() || !folder.tryLockSync(true)) continue;
      Deno.removeSync(join(parent, name), { recursive: true });
    } catch {
      // It is another user's, or another process removed it first.
    }
  }
}

/** Some systems let a user write to the temporary folder, and not list it. */
function entriesOf(folder: string): Deno.DirEntry[] {
  try {
    return [...Deno.readDirSync(folder)];
  } catch {
    return [];
  }
}
