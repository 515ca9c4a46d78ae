import { sha256 } from "../../core/digest.ts";
import type { Diagnostic } from "../../core/errors/diagnostic.ts";
import { readBytes } from "../files/file_digest.ts";
import { isFile } from "../files/paths.ts";
import { lockedPathsOf } from "./drift.ts";
import type { LockContents } from "./lock_file.ts";

/**
 * Rewords a drift that is only in line endings. Locking the file again would just move the drift to other checkouts.
 */
export async function explainLineEnds(drift: Diagnostic, locked: LockContents): Promise<Diagnostic> {
  const file = drift.place?.file;
  if (file === undefined || !isFile(file)) return drift;
  const text = new TextDecoder("utf-8", { ignoreBOM: true }).decode(readBytes(file));
  const rewritten = ["\n", "\r\n"].map((end) => text.replace(/\r?\n/g, end)).filter((other) => other !== text);
  const lockedDigests = digestsIn(locked);
  if (!(await Promise.all(rewritten.map(sha256))).some((digest) => lockedDigests.includes(digest))) return drift;
  return {
    ...drift,
    message: `${file} differs from what was locked only in its line ends`,
    help: 'keep the lock: put "* text=auto eol=lf" in .gitattributes, and check the files out again',
  };
}

function digestsIn({ air, manifest, handlers, provider }: LockContents): string[] {
  const paths = [...handlers, ...provider ? [provider] : []].flatMap((code) => [...lockedPathsOf(code).values()]);
  return [air.digest.value, manifest.digest.value, ...paths.map(({ digest }) => digest)];
}
