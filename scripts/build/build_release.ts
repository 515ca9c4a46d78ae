import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { releaseFolder } from "../../tests/compat/release.ts";
import { BuildError, runTool } from "./tools.ts";

/** Checks out and packs a released commit, unless an earlier run has, and gives its folder. */
export async function buildRelease(commit: string): Promise<string> {
  const folder = releaseFolder(commit);
  if (existsSync(folder)) return folder;
  Deno.mkdirSync(dirname(folder), { recursive: true });
  // The folder is renamed into place, so a build that was cut short is never taken for a whole one.
  const scratch = Deno.makeTempDirSync({ dir: dirname(folder) });
  try {
    const [archive, draft] = [join(scratch, "release.tar"), join(scratch, "release")];
    await runTool("git", ["archive", "--prefix=release/", `--output=${archive}`, commit]).catch((thrown) => {
      throw new BuildError(`${thrown.message}\n  help: this needs the repository's history: git fetch --unshallow`);
    });
    await runTool("tar", ["-xf", archive, "-C", scratch]);
    await runTool(Deno.execPath(), ["install", "--frozen"], { cwd: draft });
    await runTool(Deno.execPath(), ["task", "pack"], { cwd: draft });
    if (!existsSync(folder)) Deno.renameSync(draft, folder);
  } finally {
    Deno.removeSync(scratch, { recursive: true });
  }
  return folder;
}
