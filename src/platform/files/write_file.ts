import { basename, dirname, join } from "node:path";
import { fileError } from "./file_error.ts";
import { makeFolder } from "./make_folder.ts";
import { inheritOwner } from "./ownership.ts";
import { asBytes, write } from "./write_stream.ts";

/** Deno opens these by name only with every permission, which a built Touba never has. */
const STREAMS = new Map([["/dev/stdout", Deno.stdout], ["/dev/stderr", Deno.stderr]]);

const DRAFT_NAME = /^\.(.+)\.[0-9a-f]{8}\.tmp$/;

export interface WriteOptions {
  /** Permission bits. By default a replaced file keeps its own. */
  mode?: number;
}

/** Writes a whole file or nothing: a reader, or a crash, sees the old text or the new. Missing folders are made. */
export function replaceFile(path: string, text: string | Uint8Array, { mode }: WriteOptions = {}): void {
  try {
    const stream = STREAMS.get(path);
    if (stream) return write(stream, text);
    const existing = statIfPresent(path);
    // A pipe or a device has no contents to replace, and renaming over it would destroy it.
    if (existing && !existing.isFile) return Deno.writeFileSync(path, asBytes(text));
    const target = existing ? Deno.realPathSync(path) : path;
    publish(target, text, mode ?? existing?.mode ?? undefined, Deno.renameSync);
  } catch (thrown) {
    throw fileError(thrown, "write", path);
  }
}

/**
 * Like `replaceFile`, but a file that a sandbox has locked is written in place, since a new file would lose its mask.
 */
export function rewriteFile(path: string, text: string): void {
  try {
    using file = Deno.openSync(path);
    if (!file.tryLockSync(true)) {
      using output = Deno.openSync(path, { write: true });
      write(output, text);
      output.truncateSync(asBytes(text).length);
      return output.syncDataSync();
    }
  } catch (thrown) {
    throw fileError(thrown, "write", path);
  }
  replaceFile(path, text);
}

/** As `replaceFile`, and refuses with `FileAlreadyExists` when anything is at `path`. */
export function createFile(path: string, text: string | Uint8Array, { mode }: WriteOptions = {}): void {
  try {
    publish(path, text, mode, Deno.linkSync);
  } catch (thrown) {
    throw fileError(thrown, "write", path);
  }
}

/**
 * Removes the temporary files that a killed process left while writing these paths. Nobody else may be writing them.
 */
export function removeDrafts(paths: string[]): void {
  const targets = paths.map((path) => statIfPresent(path)?.isFile ? Deno.realPathSync(path) : path);
  for (const [folder, files] of Map.groupBy(targets, (path) => dirname(path))) {
    const names = new Set<string | undefined>(files.map((path) => basename(path)));
    try {
      for (const { name } of statIfPresent(folder) ? Deno.readDirSync(folder) : []) {
        if (names.has(DRAFT_NAME.exec(name)?.[1])) Deno.removeSync(join(folder, name));
      }
    } catch (thrown) {
      throw fileError(thrown, "write", folder);
    }
  }
}

export function statIfPresent(path: string): Deno.FileInfo | undefined {
  try {
    return Deno.statSync(path);
  } catch (thrown) {
    if (thrown instanceof Deno.errors.NotFound) return undefined;
    throw fileError(thrown, "read", path);
  }
}

/** JSON as Touba writes it for people to read and diff. */
export function prettyJson(value: unknown): string {
  return `${JSON.stringify(value, null, 2)}\n`;
}

function publish(
  path: string,
  text: string | Uint8Array,
  mode: number | undefined,
  move: (from: string, to: string) => void,
): void {
  makeFolder(dirname(path));
  const draft = join(dirname(path), `.${basename(path)}.${crypto.randomUUID().slice(0, 8)}.tmp`);
  try {
    Deno.writeFileSync(draft, asBytes(text), { createNew: true, mode });
    using written = Deno.openSync(draft, { write: true });
    written.syncDataSync();
    inheritOwner(draft, statIfPresent(path) ? path : dirname(path));
    move(draft, path);
  } finally {
    if (statIfPresent(draft)) Deno.removeSync(draft);
  }
}
