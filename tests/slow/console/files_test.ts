import assert from "node:assert/strict";
import { denoFolder } from "../../mcp/support.ts";
import { npmPackages } from "../../support/npm_packages.ts";
import { offline } from "../../support/offline.ts";
import { finish, Folder } from "../../support/touba.ts";
// This installs the browser's driver while there is still a network.
import "./browser.ts";

Deno.test("thirty writes through the filesystem server are decided in a browser, wide and narrow", async () => {
  const packages = await npmPackages({ "@modelcontextprotocol/server-filesystem": "2026.8.31" });
  using home = new Folder();
  const script = new URL("file_writes.ts", import.meta.url).href;
  const [program, ...args] = offline([Deno.execPath(), "run", "-A", "--no-check", script, packages]);
  const passed = Object.entries(Deno.env.toObject()).filter(([name]) =>
    /^(PATH|TMPDIR|CHROMIUM|SCREENSHOTS|TOUBA_.*)$/.test(name)
  );
  const env = { ...Object.fromEntries(passed), HOME: home.root, DENO_DIR: denoFolder() };
  const options = { args, env, clearEnv: true, stdin: "null", stdout: "piped", stderr: "piped" } as const;
  const { code, stderr } = await finish(new Deno.Command(program, options).spawn());
  assert.equal(code, 0, stderr);
});
