import { join } from "node:path";
import { homesFolder } from "./homes.ts";
import { OWN_DENO, SUPERVISOR_FOLDER } from "./own_files.ts";
import type { ProcessCommand } from "./process_group.ts";

const FLAGS = [
  ...["--allow-all", "--quiet", "--no-config", "--no-lock", "--no-remote", "--no-npm"],
  // The warden forks, and only the calling thread survives a fork. A small young-generation heap keeps each one light.
  "--v8-flags=--single-threaded,--max-semi-space-size=1",
];

/** Starts one of Touba's small programs that need native calls or /proc, which Touba itself may not use. */
export function helperCommand(file: string, variables: Record<string, string> = {}): ProcessCommand {
  // The cache is among the homes, which no scope can reach. If it cannot be written, Deno runs without one.
  const env = { DENO_DIR: join(homesFolder(), "helpers"), DENO_NO_UPDATE_CHECK: "1", ...variables };
  return { command: OWN_DENO, args: ["run", ...FLAGS, join(SUPERVISOR_FOLDER, file)], cwd: "/", env };
}
