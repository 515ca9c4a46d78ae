const SCRIPT = `import { DatabaseSync } from "node:sqlite";
new DatabaseSync(Deno.args[0], { timeout: 30000 }).exec("PRAGMA auto_vacuum = INCREMENTAL; VACUUM");`;

/**
 * Rewrites a journal that an earlier release made, so that it can shrink from then on. Deno allows `VACUUM` only with
 * all permissions, which Touba does not take, so a child process runs it. If that fails, as on a full disk, the journal
 * is left as it was.
 */
export async function rebuild(path: string): Promise<void> {
  const args = ["eval", "--no-config", "--no-lock", "--no-remote", SCRIPT, path];
  const env = { DENO_NO_UPDATE_CHECK: "1", DENO_NO_PACKAGE_JSON: "1", DENO_DIR: "/dev/null" };
  try {
    await new Deno.Command(Deno.execPath(), { args, env, clearEnv: true, stdout: "null", stderr: "null" }).output();
  } catch {
    // The next pruning tries again.
  }
}
