import { join, resolve } from "node:path";

export const REPOSITORY = resolve(import.meta.dirname!, "../..");
export const DIST = join(REPOSITORY, "dist");

/** A failed step of a build, whose message is all that the user needs. */
export class BuildError extends Error {}

/** Runs a program in the repository, and returns what it printed. */
export async function runTool(program: string, args: string[], options?: Deno.CommandOptions): Promise<Uint8Array> {
  const command = new Deno.Command(program, { args, cwd: REPOSITORY, stdin: "null", ...options });
  const { success, stdout, stderr } = await command.output();
  if (!success) throw new BuildError(`${program} ${args[0]} failed:\n${new TextDecoder().decode(stderr).trimEnd()}`);
  return stdout;
}

/** Runs a build with a scratch folder, and reports its failure without a stack trace. */
export async function build(steps: (scratch: string) => Promise<void>): Promise<void> {
  const scratch = Deno.realPathSync(Deno.makeTempDirSync({ prefix: "touba-build-" }));
  try {
    await steps(scratch);
  } catch (thrown) {
    if (!(thrown instanceof BuildError)) throw thrown;
    console.error(`error: ${thrown.message}`);
    Deno.exitCode = 1;
  } finally {
    Deno.removeSync(scratch, { recursive: true });
  }
}
