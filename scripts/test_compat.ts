/**
 * Holds today's executable (TOUBA_BIN, or a new packed build) to the released commit, which it builds from the
 * repository's history: what that release stored must open, and its own end-to-end tests must pass.
 *
 * Arguments name test files or folders of the release, to run only those.
 */
import { join, resolve } from "node:path";
import { DIFFERENCES } from "../tests/compat/release.ts";
import { buildRelease } from "./build/build_release.ts";
import { build, DIST, REPOSITORY, runTool } from "./build/tools.ts";

/** These test the release's own source or its builds, and never start the executable. */
const NOT_END_TO_END = ["tests/air", "tests/authority", "tests/cluster", "tests/dist"];

await build(async (scratch) => {
  const release = await buildRelease(scratch);
  if (!Deno.env.has("TOUBA_BIN")) await runTool(Deno.execPath(), ["task", "pack"]);
  const env = { TOUBA_BIN: resolve(Deno.env.get("TOUBA_BIN") ?? join(DIST, "touba")), TOUBA_RELEASE: release };

  const test = ["test", "-A", "--no-check", "--parallel", "--reporter=dot"];
  const skipping = `--preload=${join(REPOSITORY, "tests/compat/skip_differences.ts")}`;
  const ignoring = `--ignore=${NOT_END_TO_END.join(",")}`;
  const suites = Deno.args.length > 0 ? [{ cwd: release, args: [...test, skipping, ...Deno.args] }] : [
    { cwd: REPOSITORY, args: [...test, "tests/compat"] },
    { cwd: release, args: [...test, skipping, ignoring, "tests"] },
    { cwd: release, args: ["task", "test:cluster", skipping, "tests/cluster"] },
  ];
  for (const suite of suites) {
    const { success } = await new Deno.Command(Deno.execPath(), { ...suite, env, stdin: "null" }).spawn().status;
    if (!success) Deno.exitCode = 1;
  }
  console.log(`${DIFFERENCES.size} of the release's tests differ on purpose: see tests/compat/release.ts`);
});
