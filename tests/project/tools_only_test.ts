import assert from "node:assert/strict";
import { Folder } from "../support/touba.ts";

Deno.test("a project of tools alone needs no entry, and inspect takes it by --project", async () => {
  using folder = new Folder();
  async function type(line, status = 0) {
    const { code, stdout, stderr } = await folder.touba(line.split(" "));
    assert.equal(code, status, stdout + stderr);
    return stdout + stderr;
  }
  await type("init .");
  folder.write("src/main.tb", "module main\n\ntool First\n    gives Text\n\ntool Second\n    gives Text\n");
  await type("prepare --mode write");
  assert.match(await type("serve --project . --expose First Second --dry-run"), /breaks no unfinished run/);
  assert.match(await type("inspect --project ."), /BINDING[^]*First[^]*Second/);
  assert.match(await type("run --project .", 1), /EntryNotFound[^]*--entry/);
});
