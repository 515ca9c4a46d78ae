import assert from "node:assert/strict";
import { homedir } from "node:os";
import { join } from "node:path";
import { finish } from "./touba.ts";

/** A command in a network namespace that has only loopback, since other people's programs may call out. */
export function offline(command: string[]): string[] {
  return ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent", ...command];
}

/** Runs a Deno script offline, with a clean environment, and fails if it does. Its servers on loopback are all there is. `flags` are more of bubblewrap's. */
export async function runOffline(
  script: URL,
  args: string[] = [],
  path: string[] = [],
  variables = {},
  flags: string[] = [],
): Promise<string> {
  const [program, ...rest] = offline([...flags, Deno.execPath(), "run", "-A", "--no-check", script.href, ...args]);
  const env = {
    PATH: [...path, Deno.env.get("PATH")].join(":"),
    DENO_DIR: Deno.env.get("DENO_DIR") ?? join(Deno.env.get("XDG_CACHE_HOME") ?? join(homedir(), ".cache"), "deno"),
    ...Object.fromEntries(Object.entries(Deno.env.toObject()).filter(([name]) => name.startsWith("TOUBA_"))),
    ...variables,
  };
  const options = { args: rest, env, clearEnv: true, stdin: "null", stdout: "piped", stderr: "piped" } as const;
  const { code, stdout, stderr } = await finish(new Deno.Command(program!, options).spawn());
  assert.equal(code, 0, stdout + stderr);
  return stdout;
}
