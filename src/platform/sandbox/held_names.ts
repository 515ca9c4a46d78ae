/** Keeps names in a write scope as they are, where a mask cannot: it covers neither an absent name nor a link. */

import { dirname } from "node:path";
import { infoOf, linkTarget } from "../files/paths.ts";

/** The sticky bit tells a placeholder from an empty folder of the user's, even after a crash. */
const STICKY = 0o1000;

const open = new Set<HeldNames>();
addEventListener("unload", () => open.forEach((names) => names.close()));

export class HeldNames {
  /** The new names of what `mend` renamed. */
  readonly setAside: string[] = [];
  readonly #placeholders = new Map<string, Deno.FsFile>();
  /** Where each name leads, or nothing for one that is absent. */
  readonly #expected = new Map<string, string | undefined>();
  readonly #watchers: Deno.FsWatcher[] = [];

  constructor() {
    open.add(this);
  }

  /**
   * Puts an empty folder at an absent name, for a mask to cover. Git does not list such a folder. Removing it would
   * lift every sandbox's mask, so each holds a shared lock on it, and the last one removes it. With
   * `text` it puts a file there.
   */
  reserve(path: string, text?: string): void {
    try {
      if (text === undefined) Deno.mkdirSync(path);
      else Deno.writeTextFileSync(path, text, { createNew: true });
      Deno.chmodSync(path, STICKY | (text === undefined ? 0o700 : 0o644));
    } catch {
      // Something is there, or this user can make nothing in that folder.
    }
    if (!infoOf(path)?.[text === undefined ? "isDirectory" : "isFile"] || this.#placeholders.has(path)) return;
    const folder = Deno.openSync(path);
    if (folder.tryLockSync(false) && folder.statSync().ino === infoOf(path)?.ino) {
      this.#placeholders.set(path, folder);
      return;
    }
    // Its last holder is removing it.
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

  /** It renames and never deletes, since the user may have made the change. */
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
  // The process may have taken the right to write away from the folder.
  const { mode } = Deno.statSync(dirname(path));
  if (!(mode! & 0o200)) Deno.chmodSync(dirname(path), mode! | 0o200);
  Deno.renameSync(path, aside);
  return aside;
}
