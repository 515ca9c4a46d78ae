import assert from "node:assert/strict";
import { Reader, stepsOf } from "../support/guide.ts";
import { Folder } from "../support/touba.ts";
import { COMMIT, shell } from "./shell.ts";

Deno.test("the tutorial works as written, and its last steps work in a fresh clone made on Windows", async () => {
  using folder = new Folder();
  Deno.mkdirSync(folder.path("original"));
  const steps = stepsOf("docs/guides/tutorial.md");
  const inCi = steps.findIndex(({ text }) => text.includes("--mode check"));
  assert.ok(inCi > 5 && steps.slice(inCi).some(({ text }) => text.includes("--profile prod")));

  using author = new Reader(folder.path("original"));
  assert.doesNotMatch(await author.follow(steps.slice(0, inCi)), /a-key-for/);
  const cloned = await shell(folder, `${COMMIT}; git clone -q -c core.autocrlf=true . ../clone`, "original");
  assert.equal(cloned.code, 0, cloned.output);
  assert.ok(!folder.exists("clone/.touba") && !folder.exists("clone/.env"));

  using colleague = new Reader(folder.path("clone"));
  assert.doesNotMatch(await colleague.follow(steps.slice(inCi)), /a-key-for/);
});
