/** What git has staged for a hidden file. Shown in that file's place, it keeps a commit from emptying the file. */

import { basename, dirname, join } from "node:path";
import { findProgram } from "../files/find_program.ts";
import { infoOf } from "../files/paths.ts";
import { nodeChildProcess, nodeCrypto } from "../files/slow_builtins.ts";
import { TemporaryFolder } from "./temporary_folder.ts";

const LIMITS = { timeout: 10_000, maxBuffer: 16 * 1024 * 1024, killSignal: "SIGKILL" } as const;

let copies: TemporaryFolder | undefined;

/**
 * A file with the staged content of `path`, if git tracks it. A tool may have written the repository's settings, so git
 * runs behind `sandbox`, a command that sees no more than the tool does.
 */
export function stagedCopyOf(path: string, [program, ...flags]: string[]): string | undefined {
  const git = findProgram("git");
  if (!git) return undefined;
  // During a conflict, the current branch's version is at stage 2.
  const input = [0, 2].map((stage) => `:${stage}:./${basename(path)}\n`).join("");
  const args = [...flags, git, "-C", dirname(path), "cat-file", "--batch"];
  const { status, stdout } = nodeChildProcess().spawnSync(program!, args, { ...LIMITS, input, env: {} });
  const header = status === 0 && /^(?:.* missing\n)?[0-9a-f]+ blob (\d+)\n/.exec(stdout.toString("latin1"));
  if (!header) return undefined;
  const content = stdout.subarray(header[0].length, header[0].length + Number(header[1]));
  // Git records whether a file is executable.
  const mode = 0o600 | ((infoOf(path)?.mode ?? 0) & 0o100);
  copies ??= new TemporaryFolder("touba-staged-");
  const copy = join(copies.path, nodeCrypto().createHash("sha256").update(content).digest("hex") + mode);
  // A running sandbox may be reading an earlier copy.
  if (!infoOf(copy)) Deno.writeFileSync(copy, content, { mode });
  return copy;
}
