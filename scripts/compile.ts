/** The release build: `deno task compile [TARGET]`, for one of `TARGETS`, for `all`, or by default for this machine. */

import { join, relative } from "node:path";
import { writeChecksum } from "./build/checksums.ts";
import { stageLauncher } from "./build/stage_launcher.ts";
import { denoFor, suffixOf, TARGETS } from "./build/targets.ts";
import { build, BuildError, DIST, runTool } from "./build/tools.ts";

/** For the launcher alone. Touba then starts afresh, with the permissions of every other build. */
const LAUNCHER_FLAGS = [
  ...["read", "write", "env", "run", "ffi", "sys=uid"].map((permission) => `--allow-${permission}`),
  "--no-prompt",
  "--no-config",
  "--no-lock",
  "--no-check",
  // A compiled runtime keeps that cache in the shared temporary folder, and runs what it finds there.
  "--no-code-cache",
];

await build(async (scratch) => {
  for (const target of chosenTargets(Deno.args)) {
    const folder = join(scratch, target);
    Deno.mkdirSync(folder);
    await stageLauncher(folder, await denoFor(target, scratch));
    const output = join(DIST, `touba-${target}${suffixOf(target)}`);
    Deno.mkdirSync(DIST, { recursive: true });
    const args = ["compile", ...LAUNCHER_FLAGS, "--include=payload", `--target=${target}`, `--output=${output}`];
    await runTool(Deno.execPath(), [...args, "launcher.js"], { cwd: folder }).catch(explain);
    writeChecksum(output);
    console.log(relative(Deno.cwd(), output));
  }
});

function chosenTargets([target = Deno.build.target, ...more]: string[]): string[] {
  const known = Object.keys(TARGETS);
  if (more.length > 0 || ![...known, "all"].includes(target)) {
    throw new BuildError(`compile takes one target: all, ${known.join(", ")}`);
  }
  if (target !== "all") return [target];
  if (Deno.env.get("DENORT_BIN")) throw new BuildError("DENORT_BIN is the base binary of one target, so name that one");
  return known;
}

function explain(thrown: Error): never {
  if (!thrown.message.includes("Setting up base binary")) throw thrown;
  throw new BuildError(
    `cannot download denort ${Deno.version.deno}, the base binary of a compiled executable\n` +
      "  help: deno task pack makes dist/touba without it; or set DENORT_BIN to a denort for this target",
  );
}
