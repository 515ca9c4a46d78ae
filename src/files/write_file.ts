import { basename, dirname, join } from "node:path";
import { fileError } from "./file_error.ts";
import { write } from "./write_stream.ts";

/** Deno opens these by name only with every permission, which a built Touba never has. */
const STREAMS = new Map([["/dev/stdout", Deno.stdout], ["/dev/stderr", Deno.stderr]]);

export interface WriteOptions {
  /** Permission bits. By default a replaced file keeps its own. */
  mode?: number;
}

/** Writes a whole file or nothing: a reader, or a crash, sees the old text or the new. Missing folders are made. */
export function replaceFile(path: string, text: string, { mode }: WriteOptions = {}): void {
  try {
    const stream = STREAMS.get(path);
    if (stream) return write(stream, text);
    const existing = statIfPresent(path);
    // A pipe or a device has no contents to replace, and renaming over it would destroy it.
    if (existing && !existing.isFile) return Deno.writeTextFileSync(path, text);
    const target = existing ? Deno.realPathSync(path) : path;
    publish(target, text, mode ?? existing?.mode ?? undefined, Deno.renameSync);
  } catch (thrown) {
    throw fileError(thrown, "write", path);
  }
}

/** As `replaceFile`, and refuses with `FileAlreadyExists` when anything is at `path`. */
export function createFile(path: string, text: string, { mode }: WriteOptions = {}): void {
  try {
    publish(path, text, mode, Deno.linkSync);
  } catch (thrown) {
    throw fileError(thrown, "write", path);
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

function publish(path: string, text: string, mode: number | undefined, move: (from: string, to: string) => void): void {
  Deno.mkdirSync(dirname(path), { recursive: true });
  const draft = join(dirname(path), `.${basename(path)}.${crypto.randomUUID().slice(0, 8)}.tmp`);
  try {
    Deno.writeTextFileSync(draft, text, { createNew: true, mode });
    using written = Deno.openSync(draft, { write: true });
    written.syncDataSync();
    move(draft, path);
  } finally {
    if (statIfPresent(draft)) Deno.removeSync(draft);
  }
}
