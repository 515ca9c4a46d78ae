import assert from "node:assert/strict";
import { Folder } from "../support/touba.ts";

const UNTIDY = "module m\ntype T # kept\n\ta  is Int";
const TIDY = "module m\n\ntype T  # kept\n    a is Int\n";

Deno.test("--check lists what would change and writes nothing, and passes once fmt has run", async () => {
  using folder = new Folder({ "src/a.tb": UNTIDY, "src/b.tb": TIDY });
  const before = await folder.touba(["fmt", "--check"]);
  assert.deepEqual([before.code, before.stdout, folder.read("src/a.tb")], [1, "src/a.tb\n", UNTIDY]);
  assert.deepEqual(await folder.touba(["fmt", "src"]), { code: 0, stdout: "src/a.tb\n", stderr: "" });
  assert.equal(folder.read("src/a.tb"), TIDY);
  assert.deepEqual(await folder.touba(["fmt", "--check"]), { code: 0, stdout: "", stderr: "" });
});

Deno.test("a file that does not parse is reported and left alone, and the others are formatted", async () => {
  using folder = new Folder({ "a.tb": `${UNTIDY}:`, "b.tb": UNTIDY });
  const { code, stderr } = await folder.touba(["fmt"]);
  assert.deepEqual([code, folder.read("a.tb"), folder.read("b.tb")], [1, `${UNTIDY}:`, TIDY]);
  assert.match(stderr, /SyntaxError[^]*a\.tb:3:11/);
});
