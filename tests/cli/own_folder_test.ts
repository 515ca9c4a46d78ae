import assert from "node:assert/strict";
import { finish, Folder } from "../support/touba.ts";

const PROGRAM =
  "module t\n\nskill Ask\n    do\n        human.approve\n            with context as 1\n            into verdict\n";

Deno.test("git ignores the journal, whether or not its folder was there before", async () => {
  for (const isThere of [false, true]) {
    using folder = new Folder({ "t.tb": PROGRAM });
    if (isThere) Deno.mkdirSync(folder.path(".touba/state"), { recursive: true });
    const git = async (...args) => (await finish(folder.spawn(["git", ...args]))).stdout;
    await git("init");
    const { code, stderr } = await folder.touba(["run", "t.tb"]);
    assert.deepEqual([code, folder.exists(".touba/state/runs.sqlite")], [3, true], stderr);
    assert.equal(await git("status", "--porcelain"), "?? t.tb\n");
  }
});

Deno.test("a folder that --state names is left as it is", async () => {
  using folder = new Folder({ "t.tb": PROGRAM });
  assert.equal((await folder.touba(["run", "t.tb", "--state", "data/runs.sqlite"])).code, 3);
  assert.deepEqual(folder.files().filter((file) => file.endsWith(".gitignore")), []);
});
