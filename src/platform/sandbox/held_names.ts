/** Protects the names in a write scope that a mask cannot cover: those that are absent, and symbolic links. */

import { dirname } from "node:path";
import { infoOf, linkTarget } from "../files/paths.ts";

/**
 * The sticky bit marks a placeholder, so that even after a crash it is not mistaken for the user's own empty folder.
 */
const STICKY = 0o1000;

const open = new Set<HeldNames>();
addEventListener("unload", () => open.forEach((names) => names.close()));

export class HeldNames {
  /** The new names of what `mend` renamed. */
  readonly setAside: string[] = [];
  readonly #placeholders = new Map<string, Deno.FsFile>();
  /** The expected target of each link, or `undefined` for a name that must stay absent. */
  readonly #expected = new Map<string, string | undefined>();
  readonly #watchers: Deno.FsWatcher[] = [];

  constructor() {
    open.add(this);
  }

  /**
   * Creates a placeholder at an absent name, for a mask to cover. It is an empty folder, which git does not list, or a
   * file if `text` is given. Removing it would lift the mask in every sandbox, so each holds a shared lock on it and
   * the last one removes it.
   */
  reserve(path: string, text?: string): void {
    try {
      if (text === undefined) Deno.mkdirSync(path);
      else Deno.writeTextFileSync(path, text, { createNew: true });
      Deno.chmodSync(path, STICKY | (text === undefined ? 0o700 : 0o644));
    } catch {
      // The name exists already, or this user cannot write to that folder.
    }
    if (!infoOf(path)?.[text === undefined ? "isDirectory" : "isFile"] || this.#placeholders.has(path)) return;
    const folder = Deno.openSync(path);
    if (folder.tryLockSync(false) && folder.statSync().ino === infoOf(path)?.ino) {
      this.#placeholders.set(path, folder);
      return;
    }
    // Another Touba is removing the placeholder, so try again.
    folder.close();
    this.reserve(path, text);
  }

  /** Whatever appears at this absent name is set aside by `mend`. */
  keepAbsent(path: string): void {
    this.#expected.set(path, undefined);
  }

  /** The link is put back as soon as it is replaced. */
  keepLink(path: string): void {
    this.#expected.set(path, linkTarget(path));
    const watcher = Deno.watchFs(dirname(path), { recursive: false });
    this.#watchers.push(watcher);
    (async () => {
      for await (const { paths } of watcher) if (paths.includes(path)) this.mend();
    })().catch(() => {});
  }

  /** Restores the expected state. It renames what it finds and never deletes it, since the user may have made it. */
  mend(): void {
    for (const [path, target] of this.#expected) {
      const found = linkTarget(path) ?? (infoOf(path) && "");
      if (found === target) continue;
      try {
        if (found !== undefined) this.setAside.push(moveAside(path));
        if (target !== undefined) Deno.symlinkSync(target, path);
      } catch {
        // The scope is gone, or another process was there first.
      }
    }
  }

  /** Call it once the process has ended. */
  close(): void {
    if (!open.delete(this)) return;
    for (const watcher of this.#watchers) watcher.close();
    this.mend();
    for (const [path, folder] of this.#placeholders) {
      try {
        if (folder.statSync().mode! & STICKY && folder.tryLockSync(true)) Deno.removeSync(path);
      } catch {
        // The user has put something in it.
      }
      folder.close();
    }
  }
}

function moveAside(path: string): string {
  const aside = `${path}.refused-${crypto.randomUUID().slice(0, 8)}`;
  // The process may have removed the folder's write permission.
  const { mode } = Deno.statSync(dirname(path));
  if (!(mode! & 0o200)) Deno.chmodSync(dirname(path), mode! | 0o200);
  Deno.renameSync(path, aside);
  return aside;
}
