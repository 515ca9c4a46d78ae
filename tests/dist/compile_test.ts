import assert from "node:assert/strict";
import { join } from "node:path";
import { finish, Folder, REPOSITORY } from "../support/touba.ts";

/** With no network, no base binary from an earlier download, and a dist/ of its own, so that no build is replaced. */
async function compile(folder, args, env) {
  const { denoDir } = JSON.parse((await finish(folder.spawn([Deno.execPath(), "info", "--json"]))).stdout);
  const isolated = [
    ...["bwrap", "--unshare-net", "--dev-bind", "/", "/", "--tmpfs", join(denoDir, "dl/release")],
    ...["--bind", folder.root, join(REPOSITORY, "dist")],
  ];
  return await finish(
    folder.spawn([...isolated, Deno.execPath(), "task", "compile", ...args], { env, cwd: REPOSITORY }),
  );
}

Deno.test("compile embeds the SDK, the host and the fence in DENORT_BIN, and writes a checksum", async () => {
  using folder = new Folder();
  // Deno itself stands in for denort: the result can be read, though not run.
  const { code, stderr } = await compile(folder, [], { DENORT_BIN: Deno.execPath() });
  assert.equal(code, 0, stderr);
  const name = `touba-${Deno.build.target}`;
  assert.equal((await finish(folder.spawn(["sha256sum", "-c", `${name}.sha256`]))).stdout, `${name}: OK\n`);

  const executable = new TextDecoder("latin1").decode(Deno.readFileSync(folder.path(name)));
  for (const part of ["function defineTool", "function superviseHandler", '"@touba/sdk/providers', "worker-options"]) {
    assert.ok(executable.includes(part), part);
  }
  const permissions = JSON.parse(/"permissions":(\{"allow_env".*?\})/.exec(executable)[1]);
  const { allow_ffi, allow_sys, deny_import, prompt } = permissions;
  assert.deepEqual([allow_ffi, allow_sys, deny_import, prompt], [null, ["uid"], [], false]);
});

Deno.test("when compile cannot download its base binary, it points to pack", async () => {
  using folder = new Folder();
  const { code, stderr } = await compile(folder, ["aarch64-apple-darwin"]);
  assert.equal(code, 1);
  assert.match(stderr, /error: cannot download denort.*\n {2}help: deno task pack/);
  assert.deepEqual(folder.files(), []);
});

Deno.test("compile lists its targets when given another", async () => {
  using folder = new Folder();
  assert.match((await compile(folder, ["linux"])).stderr, /compile takes one target: all, x86_64-unknown-linux-gnu/);
});
