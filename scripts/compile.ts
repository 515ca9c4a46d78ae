/** The release build: `deno task compile [TARGET]`, for one of `TARGETS`, for `all`, or by default for this machine. */

import { join, relative } from "node:path";
import { DENO_FLAGS } from "../bin/deno_settings.mjs";
import { writeChecksum } from "./build/checksums.ts";
import { ENTRY, IMPORT_MAP, stageProgram } from "./build/stage_program.ts";
import { build, BuildError, DIST, runTool } from "./build/tools.ts";

const TARGETS = [
  "x86_64-unknown-linux-gnu",
  "aarch64-unknown-linux-gnu",
  "x86_64-apple-darwin",
  "aarch64-apple-darwin",
  "x86_64-pc-windows-msvc",
];

await build(async (root) => {
  const targets = chosenTargets(Deno.args);
  const files = await stageProgram(root);
  Deno.mkdirSync(DIST, { recursive: true });
  for (const target of targets) {
    const output = join(DIST, `touba-${target}${target.includes("windows") ? ".exe" : ""}`);
    await compile(root, files, target, output).catch(explain);
    writeChecksum(output);
    console.log(relative(Deno.cwd(), output));
  }
});

function chosenTargets([target = Deno.build.target, ...more]: string[]): string[] {
  if (more.length > 0 || ![...TARGETS, "all"].includes(target)) {
    throw new BuildError(`compile takes one target: all, ${TARGETS.join(", ")}`);
  }
  if (target !== "all") return [target];
  if (Deno.env.get("DENORT_BIN")) throw new BuildError("DENORT_BIN is the base binary of one target, so name that one");
  return TARGETS;
}

async function compile(root: string, files: string[], target: string, output: string): Promise<void> {
  const topLevel = new Set(files.map((file) => file.split("/")[0]!));
  await runTool(Deno.execPath(), [
    "compile",
    ...DENO_FLAGS,
    // The executable is also the host of `deno` handlers, and fences each in a Worker.
    "--unstable-worker-options",
    `--import-map=${IMPORT_MAP}`,
    ...[...topLevel].map((name) => `--include=${name}`),
    `--target=${target}`,
    `--output=${output}`,
    ENTRY,
  ], { cwd: root });
}

function explain(thrown: Error): never {
  if (!thrown.message.includes("Setting up base binary")) throw thrown;
  throw new BuildError(
    `cannot download denort ${Deno.version.deno}, the base binary of a compiled executable\n` +
      "  help: deno task pack makes dist/touba without it; or set DENORT_BIN to a denort for this target",
  );
}
