import { createFile, removeDrafts, replaceFile } from "../../platform/files/write_file.ts";
import { readBytes } from "../../platform/files/file_digest.ts";

/** A file that a command will write whole. */
export interface FileChange {
  action: "create" | "update";
  path: string;
  text: string | Uint8Array;
  /** What the change adds, a line each. */
  details?: string[];
  mode?: number;
}

/** The text of a file that is about to be extended, with its BOM. */
export function readVerbatim(path: string): string {
  return new TextDecoder("utf-8", { ignoreBOM: true }).decode(readBytes(path));
}

/**
 * Writes each file atomically, and postpones Ctrl-C for the few milliseconds that this takes. `owned` are the files for
 * which an earlier, killed attempt may have left a temporary file.
 */
export function applyChanges(changes: FileChange[], owned: string[] = changes.map(({ path }) => path)): void {
  const signals: Deno.Signal[] = Deno.build.os === "windows" ? ["SIGINT"] : ["SIGINT", "SIGTERM", "SIGHUP"];
  const postpone = (): void => {};
  for (const signal of signals) Deno.addSignalListener(signal, postpone);
  try {
    removeDrafts(owned);
    for (const { action, path, text, mode } of changes) {
      (action === "create" ? createFile : replaceFile)(path, text, { mode });
    }
  } finally {
    for (const signal of signals) Deno.removeSignalListener(signal, postpone);
  }
}

/** The lines that describe a change, before or after it is made. */
export function describeChange({ action, path, details = [] }: FileChange, isDone: boolean): string[] {
  return [`${(isDone ? `${action}d` : action).padEnd(10)}${path}`, ...details.map((detail) => `          + ${detail}`)];
}
