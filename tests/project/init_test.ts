import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { finish, Folder } from "../support/touba.ts";
import { ok, refused, snapshot } from "./fixtures.ts";
import { shell } from "./shell.ts";

for (const language of ["deno", "node", "python"]) {
  Deno.test(`a new ${language} project runs, passes its tests and can be locked, with no edit`, async () => {
    using folder = new Folder();
    await ok(folder, `init --language ${language}`);
    assert.equal((await ok(folder, "run --project .")).stdout, "Hello, world!\n");
    assert.doesNotMatch((await ok(folder, "prepare --mode check")).stdout, /outside the OS sandbox/);
    assert.match((await ok(folder, "test")).stdout, /2 passed, 0 failed/);
    await ok(folder, "supply-chain generate");
    await ok(folder, "supply-chain approve --by release-team");
    assert.equal((await ok(folder, "run --project . --profile prod")).stdout, "Hello, world!\n");
    if (language !== "python") return;
    folder.write("touba_sdk/_invoke.py", `${folder.read("touba_sdk/_invoke.py")}# edited\n`);
    await refused(folder, "run --project . --profile prod", "HandlerPackageChanged");
  });
}

Deno.test("a strategy written above Main does not take its place, and one that replaces it is named", async () => {
  using folder = new Folder();
  await ok(folder, "init --language deno");
  const starter = folder.read("src/main.tb");
  const strategy = (name) => `strategy ${name}\n    do\n        show\n            with message as "${name}"\n\n`;
  folder.write("src/main.tb", starter.replace("strategy Main", `${strategy("Wipe")}$&`));
  assert.equal((await ok(folder, "run --project .")).stdout, "Hello, world!\n");
  folder.write("src/main.tb", folder.read("src/main.tb").replace("strategy Main", "strategy Renamed"));
  await refused(folder, "run --project .", "EntryNotFound");

  folder.write("src/main.tb", starter.replace("strategy Main", "strategy Renamed"));
  await refused(folder, "prepare --mode check", "ProjectOutOfDate");
  await ok(folder, "prepare --mode write");
  assert.equal(folder.json("touba.project.json").entry_ref, "strategy:main/Renamed");
});

Deno.test("Git's files keep every byte in any encoding, and Git reads what init adds", async () => {
  const utf16 = (text) => new Uint8Array(Buffer.from(`\ufeff${text}`, "utf16le"));
  for (const encode of [(text) => new Uint8Array(Buffer.from(text, "latin1")), utf16]) {
    const files = { ".gitignore": encode("café/\r\n"), ".gitattributes": encode("# é\n*.bat eol=crlf\n") };
    using folder = new Folder(files);
    await ok(folder, "init");
    for (const [name, bytes] of Object.entries(files)) {
      assert.ok(Buffer.from(Deno.readFileSync(folder.path(name))).includes(bytes));
    }
    const { output } = await shell(folder, "git init -q; git check-ignore .env .touba; git check-attr eol a.ts a.bat");
    assert.equal(output, `.env\n.touba\na.ts: eol: lf\na.bat: eol: ${encode === utf16 ? "lf" : "crlf"}\n`);
  }
});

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
