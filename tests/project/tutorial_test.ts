import assert from "node:assert/strict";
import { Folder, REPOSITORY } from "../support/touba.ts";
import { shell } from "./shell.ts";

/** A `sh` block is run, the `text` block after it is part of its output, and any other block is the file just named. */
function stepsOf(page: string) {
  const blocks = [...page.matchAll(/(?:`([^`\n]+)`:\n\n)?```(\w+)\n([^]*?)```/g)];
  return blocks.map(([, file, language, text], index) => {
    const expected = blocks[index + 1]?.[2] === "text" ? blocks[index + 1]![3]!.trim().split("\n") : [];
    return { file, language, text: text!, expected };
  }).filter(({ language }) => language !== "text");
}

async function follow(folder: Folder, { text, expected }: { text: string; expected: string[] }, cwd: string) {
  const { code, output } = await shell(folder, text, cwd);
  assert.equal(code, expected[0]?.startsWith("error[") ? 1 : 0, text + output);
  for (const line of expected) assert.ok(output.includes(line), `no "${line}" in:\n${output}`);
  assert.doesNotMatch(output, /a-key-for/);
}

Deno.test("the tutorial works as written, and its last steps work in a fresh clone", async () => {
  using folder = new Folder();
  Deno.mkdirSync(folder.path("original"));
  const steps = stepsOf(Deno.readTextFileSync(`${REPOSITORY}/docs/tutorial.md`));
  const inCi = steps.findIndex(({ text }) => text.includes("--mode check"));
  assert.ok(inCi > 5 && steps.slice(inCi).some(({ text }) => text.includes("--profile prod")));

  for (const step of steps.slice(0, inCi)) {
    if (step.language === "sh") await follow(folder, step, "original");
    else folder.write(`original/${step.file}`, step.text);
  }
  const commit = "git -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit -qm start";
  const cloned = await shell(folder, `git init -q; git add .; ${commit}; git clone -q . ../clone`, "original");
  assert.equal(cloned.code, 0, cloned.output);
  assert.ok(!folder.exists("clone/.touba") && !folder.exists("clone/.env"));

  for (const cwd of ["clone", "original"]) {
    for (const step of steps.slice(inCi)) await follow(folder, step, cwd);
  }
});
