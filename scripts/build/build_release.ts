import { join } from "node:path";
import { RELEASED_COMMIT } from "../../tests/compat/release.ts";
import { BuildError, runTool } from "./tools.ts";

/** Checks out and packs the released commit inside `scratch`, and gives its folder. */
export async function buildRelease(scratch: string): Promise<string> {
  const [archive, folder] = [join(scratch, "release.tar"), join(scratch, "release")];
  await runTool("git", ["archive", "--prefix=release/", `--output=${archive}`, RELEASED_COMMIT]).catch((thrown) => {
    throw new BuildError(`${thrown.message}\n  help: this needs the repository's history: git fetch --unshallow`);
  });
  await runTool("tar", ["-xf", archive, "-C", scratch]);
  await runTool(Deno.execPath(), ["install", "--frozen"], { cwd: folder });
  await runTool(Deno.execPath(), ["task", "pack"], { cwd: folder });
  return folder;
}
