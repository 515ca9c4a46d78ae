import assert from "node:assert/strict";
import { Folder, REPOSITORY } from "../support/touba.ts";

Deno.test("the examples' workflow tests pass, and write nothing where they are run", async () => {
  using folder = new Folder();
  const { code, stdout, stderr } = await folder.touba(["test", `${REPOSITORY}/examples`]);
  assert.equal(code, 0, stdout + stderr);
  assert.match(stdout, /an approval expires after a day.* ok /);
  assert.deepEqual(folder.files(), []);
});
