/**
 * Holds today's executable (TOUBA_BIN, or a new packed build) to each release, which it builds from the repository's
 * history. What a release stored must open, and what its docs told users to do must work.
 *
 * Arguments go to `deno test`, as in `deno task test:compat --filter spool`.
 */
import { join, resolve } from "node:path";
import { RELEASES } from "../tests/compat/release.ts";
import { buildRelease } from "./build/build_release.ts";
import { build, DIST, REPOSITORY, runTool } from "./build/tools.ts";

await build(async () => {
  for (const commit of RELEASES) await buildRelease(commit);
  if (!Deno.env.has("TOUBA_BIN")) await runTool(Deno.execPath(), ["task", "pack"]);
  const env = { TOUBA_BIN: resolve(Deno.env.get("TOUBA_BIN") ?? join(DIST, "touba")) };
  const args = ["test", "-A", "--no-check", "--parallel", "tests/compat", ...Deno.args];
  const tests = new Deno.Command(Deno.execPath(), { args, cwd: REPOSITORY, env, stdin: "null" }).spawn();
  Deno.exitCode = (await tests.status).code;
});
