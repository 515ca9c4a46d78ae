import assert from "node:assert/strict";
import { join } from "node:path";
import { stageLauncher } from "../../scripts/build/stage_launcher.ts";
import { finish, Folder, REPOSITORY } from "../support/touba.ts";
import { checkInstalled } from "./installed_touba.ts";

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

Deno.test("compile embeds only the launcher and its payload in DENORT_BIN, and writes a checksum", async () => {
  using folder = new Folder();
  // Deno itself stands in for denort: the result can be read, though not run.
  const { code, stderr } = await compile(folder, [], { DENORT_BIN: Deno.execPath() });
  assert.equal(code, 0, stderr);
  const name = `touba-${Deno.build.target}`;
  assert.equal((await finish(folder.spawn(["sha256sum", "-c", `${name}.sha256`]))).stdout, `${name}: OK\n`);

  const executable = new TextDecoder("latin1").decode(Deno.readFileSync(folder.path(name)));
  assert.ok(executable.includes("function replaceProcess"));
  assert.ok(!executable.includes("function superviseHandler"), "a handler could be hosted by the compiled runtime");
  assert.match(executable, /"code_cache_key":null/);
  const permissions = JSON.parse(/"permissions":(\{"allow_env".*?\})/.exec(executable)[1]);
  assert.deepEqual([permissions.allow_net, permissions.prompt], [null, false]);
});

Deno.test("the compiled launcher, on a plain Deno", async (test) => {
  using folder = new Folder();
  // Under `touba exec`, a program in a folder of this name can read the files beside it, as a compiled one can its own.
  Deno.mkdirSync(folder.path("node_modules"));
  await stageLauncher(folder.path("node_modules"), Deno.execPath());
  // What Deno reads as it starts would apply to this stand-in, and not to the launcher's code, which is under test.
  const start = `env -u DENO_V8_FLAGS -u DENO_PERMISSION_BROKER_PATH -u DENO_COVERAGE_DIR ${Deno.execPath()}`;
  const flags = "--allow-read --allow-write --allow-env --allow-run --allow-ffi --allow-sys=uid --no-config";
  const rest = `--no-code-cache --quiet ${folder.path("node_modules/launcher.js")}`;
  folder.write("touba", `#!/bin/sh\nexec ${start} run ${flags} ${rest} "$@"\n`);
  Deno.chmodSync(folder.path("touba"), 0o755);
  await checkInstalled(test, folder.path("touba"), { XDG_CACHE_HOME: folder.path("cache") }, { isStandIn: true });
});

Deno.test("when compile cannot download its base binary, it points to pack", async () => {
  using folder = new Folder();
  const { code, stderr } = await compile(folder, []);
  assert.equal(code, 1);
  assert.match(stderr, /error: cannot download denort.*\n {2}help: deno task pack/);
  assert.deepEqual(folder.files(), []);
});

Deno.test("compile lists its targets when given another", async () => {
  using folder = new Folder();
  assert.match((await compile(folder, ["linux"])).stderr, /compile takes one target: all, x86_64-unknown-linux-gnu/);
});
