import { join } from "node:path";
import { homesFolder } from "./homes.ts";
import { OWN_DENO, SUPERVISOR_FOLDER } from "./own_files.ts";
import type { ProcessCommand } from "./process_group.ts";

const FLAGS = [
  ...["--allow-all", "--quiet", "--no-config", "--no-lock", "--no-remote", "--no-npm"],
  // The warden forks, which only the calling thread survives. A small heap for new objects keeps each one light.
  "--v8-flags=--single-threaded,--max-semi-space-size=1",
];

/** Starts one of Touba's small programs that need native calls or /proc, which Touba itself may not use. */
export function helperCommand(file: string, variables: Record<string, string> = {}): ProcessCommand {
  // No scope reaches the homes, and Deno runs without a cache where it cannot write one.
  const env = { DENO_DIR: join(homesFolder(), "helpers"), DENO_NO_UPDATE_CHECK: "1", ...variables };
  return { command: OWN_DENO, args: ["run", ...FLAGS, join(SUPERVISOR_FOLDER, file)], cwd: "/", env };
}
