/** What a release's docs told users to type, typed against today's executable. */
import assert from "node:assert/strict";
import { cpSync, globSync } from "node:fs";
import { join } from "node:path";
import { Reader, stepsOf } from "../support/guide.ts";
import { offline } from "../support/offline.ts";
import { Folder, TOUBA, until } from "../support/touba.ts";
import { testEachRelease, Upgraded } from "./upgraded.ts";

const test = (name, body) => testEachRelease(name, body, { since: "1c37750" });

const pagesOf = (release) =>
  globSync(["README.md", "docs/*.md", "examples/*/README.md"], { cwd: release })
    .map((page) => Deno.readTextFileSync(join(release, page)));

testEachRelease("every command and flag that the manual shows is still offered", async (release) => {
  using folder = new Upgraded(release);
  const flagsOf = new Map();
  for (const page of pagesOf(release)) {
    const lines = page.replaceAll("\\\n", " ").matchAll(/(?:^|`)touba ((?:[a-z][a-z-]* ?){1,2})([^`\n#|]*)/gm);
    for (const [, words, rest] of lines) {
      const flags = rest.split(" -- ")[0].match(/--[a-z][a-z-]*/g) ?? [];
      flagsOf.set(words.trim(), [...flagsOf.get(words.trim()) ?? [], ...flags]);
    }
  }
  let checked = 0;
  for (const [words, flags] of flagsOf) {
    const help = [...words.split(" "), "--help"];
    const before = await folder.spawn([...folder.releasedTouba, ...help]).output();
    // Some of these lines are sentences, or output, that start with the program's name.
    if (!before.success) continue;
    const [then, now] = [new TextDecoder().decode(before.stdout), await folder.today(help)];
    const offered = (text) => new Set(text.match(/--[a-z][a-z-]*/g));
    const lost = offered(then).intersection(new Set(flags)).difference(offered(now));
    assert.deepEqual([...lost], [], `touba ${words}`);
    checked++;
  }
  assert.ok(checked >= 20, `only ${checked} commands were checked`);
});

testEachRelease("every whole manifest of the manual and the examples is still read", async (release) => {
  const shown = pagesOf(release).flatMap((page) => [...page.matchAll(/^```json\n([^`]*"manifest_version"[^`]*)/gm)]);
  using folder = new Upgraded(release, Object.fromEntries(shown.map(([, text], index) => [`${index}.json`, text])));
  const manifests = [...folder.files(), ...globSync(join(release, "examples/*/touba.manifest.json"))];
  assert.ok(manifests.length >= 4);
  for (const file of manifests) await folder.today(["manifest", "diff", file, file]);
});

test("the tutorial works as written", async (release) => {
  using folder = new Folder();
  using reader = new Reader(folder.root);
  // The test runner's report is wording, which may change. Its exit status is still checked.
  const steps = stepsOf(join(release, "docs/tutorial.md"))
    .map((step) => step.text.startsWith("touba test") ? { ...step, expected: [] } : step);
  await reader.follow(steps);
});

test("the gateway's guide works as written", async (release) => {
  const steps = stepsOf(join(release, "docs/gateway.md"));
  const approving = steps.findIndex(({ text }) => text.includes("runs approve"));
  using folder = new Upgraded(release);
  using reader = new Reader(folder.root);
  await reader.follow(steps.slice(0, approving));

  await using client = await folder.connect(offline(TOUBA), ["--manifest", "touba.manifest.json"]);
  const path = folder.path("notes/a.txt");
  const writing = client.callTool({ name: "write_file", arguments: { path, content: "hello" } });
  await until(async () => (await folder.today(["audit"])).includes("waiting"), "a call waits");
  await reader.follow([{ text: "touba runs list", expected: [], status: 0 }, ...steps.slice(approving)]);
  assert.equal((await writing).isError, undefined);
  assert.equal((await client.callTool({ name: "read_text_file", arguments: { path } })).content[0].text, "hello");
});

/** What each example's README must print. The other two examples call services on the internet. */
const EXAMPLES = {
  desk: [/teapot is refunded/, /cannot see those orders/, /UntrustedDataReachesTool/, /runs approve/, /33400/],
  ops: [/web restarted/],
  refunds: [/Order A-1042 is refunded/],
  search: [/Datasets about parks: 2/],
};

function copyExamples(release) {
  const folder = new Upgraded(release);
  for (const part of ["examples", "handlers"]) cpSync(join(release, part), folder.path(part), { recursive: true });
  return folder;
}

test("the examples work as their READMEs say", async (release) => {
  using folder = copyExamples(release);
  // The changelog's step for a handler whose program writes outside any scope.
  const ops = "examples/ops/touba.manifest.json";
  folder.write(ops, folder.read(ops).replace('"sandbox": { "commands"', '"sandbox": { "required": false, "commands"'));
  for (const [name, expected] of Object.entries(EXAMPLES)) {
    const blocks = stepsOf(folder.path(`examples/${name}/README.md`)).map(({ text }) => text);
    // Some commands fail or pause on purpose. A person would also give a service a moment to start.
    const scripts = (name === "desk" ? [blocks.join("")] : blocks)
      .map((text) => `set +e\n${text.replace(/&$/m, "& sleep 2")}true`);
    using reader = new Reader(folder.path(`examples/${name}`));
    const printed = await reader.follow(scripts.map((text) => ({ text, expected: [], status: 0 })));
    for (const pattern of expected) assert.match(printed, pattern);
  }
});

test("the examples' workflow tests pass", async (release) => {
  using folder = copyExamples(release);
  assert.match(await folder.today(["test", "examples"]), /an approval expires after a day.* ok /);
});
