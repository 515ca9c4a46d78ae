import { infoOf } from "../files/paths.ts";

/** Each folder with what it holds. */
export type FolderListing = Map<string, Deno.DirEntry[]>;

/** Lists `folders` and every folder below them, except those in `skipped`. It follows no link. */
export function listFolders(folders: string[], skipped: string[]): FolderListing {
  const listing: FolderListing = new Map();
  // An array's loop also visits what is added on the way.
  const queue = folders.filter((folder) => infoOf(folder)?.isDirectory);
  for (const folder of queue) {
    const entries = entriesOf(folder);
    listing.set(folder, entries);
    for (const { name, isDirectory } of entries) {
      if (isDirectory && !skipped.includes(`${folder}/${name}`)) queue.push(`${folder}/${name}`);
    }
  }
  return listing;
}

/** Lists a folder, restoring its read permission if need be, since a program can use a folder that cannot be listed. */
export function entriesOf(folder: string): Deno.DirEntry[] {
  for (const mayMend of [true, false]) {
    try {
      return [...Deno.readDirSync(folder)];
    } catch (thrown) {
      const info = infoOf(folder);
      if (!(mayMend && thrown instanceof Deno.errors.PermissionDenied && info?.uid === Deno.uid())) break;
      if (info.mode! & 0o100) Deno.chmodSync(folder, info.mode! | 0o400);
    }
  }
  return [];
}
