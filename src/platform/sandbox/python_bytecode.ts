/**
 * Python runs a `.pyc` in `__pycache__` in place of its source without comparing their contents, and a lock covers only
 * the source. So a process under a lock must not see those folders.
 */

import { dirname, join } from "node:path";
import { privateCacheFolder } from "./cache_folder.ts";
import { PYTHON } from "./handler_entry.ts";
import type { LockedFile } from "./plan_sandbox.ts";
import type { ProcessCommand } from "./process_group.ts";

/** The folders for the OS sandbox to hide. Installed packages keep their bytecode, and so still start quickly. */
export function bytecodeFolders(locked: LockedFile[]): string[] {
  return locked.filter(isPython).map(({ file }) => join(dirname(file), "__pycache__"));
}

/** With no sandbox, Python is told to keep its bytecode in Touba's cache, in a folder specific to these sources. */
export function withOwnBytecode<Given extends ProcessCommand>(given: Given, locked: LockedFile[]): Given {
  const digests = locked.filter(isPython).map(({ digest }) => digest);
  if (digests.length === 0) return given;
  // Summing the digests is enough to tell two sets of sources apart, and avoids the time to load `node:crypto`.
  const sum = digests.reduce((total, digest) => total + BigInt(`0x${digest}`), 0n);
  const folder = join(privateCacheFolder(), `python-${sum.toString(36)}`);
  // The variable reaches a Python that a script starts. The flag works even when -I or -E makes Python ignore
  // variables.
  const flags = PYTHON.test(given.command) ? ["-X", `pycache_prefix=${folder}`] : [];
  return { ...given, args: [...flags, ...given.args], env: { ...given.env, PYTHONPYCACHEPREFIX: folder } };
}

function isPython({ file }: LockedFile): boolean {
  return file.endsWith(".py");
}
