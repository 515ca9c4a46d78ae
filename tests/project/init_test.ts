import assert from "node:assert/strict";
import { finish, Folder } from "../support/touba.ts";
import { ok, snapshot } from "./fixtures.ts";

for (const command of ["deno", "node"]) {
  Deno.test(`a new ${command} project runs, passes its test and can be locked, with no edit`, async () => {
    using folder = new Folder();
    await ok(folder, `init --handler-command ${command}`);
    const prepared = await ok(folder, "prepare --mode write");
    assert.equal(prepared.stdout.includes("Greet has no fence"), command === "node");
    assert.equal((await ok(folder, "run --project .")).stdout, "Hello, world!\n");
    await ok(folder, "prepare --mode check");
    if (command === "deno") await ok(folder, "handler test");
    else assert.equal((await finish(folder.spawn(["node", "--test"]))).code, 0);
    await ok(folder, "supply-chain generate");
    await ok(folder, "supply-chain approve --by release-team");
    assert.equal((await ok(folder, "run --project . --profile prod")).stdout, "Hello, world!\n");
  });
}

Deno.test("a project needs no PATH and no HOME", async () => {
  using folder = new Folder();
  // A checkout, unlike a build, finds Touba's own dependencies in Deno's cache.
  const { denoDir } = JSON.parse((await finish(folder.spawn([Deno.execPath(), "info", "--json"]))).stdout);
  const bare = { clearEnv: true, env: { DENO_DIR: denoDir } };
  await ok(folder, "init café", bare);
  await ok(folder, "prepare --mode write --project café", bare);
  assert.equal((await ok(folder, "run --project café", bare)).stdout, "Hello, world!\n");
});

Deno.test("init keeps what is there, and its private files are ignored and mode 0600", async () => {
  using folder = new Folder({ ".gitignore": "\ufeffdist\r\n/.env", "src/main.tb": "module mine\n" });
  await ok(folder, "init");
  assert.equal(folder.read("src/main.tb"), "module mine\n");
  assert.ok(!folder.exists("handlers"));
  assert.match(folder.read(".gitignore"), /^\ufeff?dist\r\n\/\.env\r\n\.touba\/\r\nnode_modules\/\r\n$/);
  for (const file of [".env", ".touba/secrets.local.json"]) {
    assert.equal(Deno.statSync(folder.path(file)).mode! & 0o777, 0o600);
  }
  folder.write(".env", "A=1\n");
  const before = snapshot(folder);
  await ok(folder, "init --handler-command node");
  assert.deepEqual(snapshot(folder), before);
});
