import assert from "node:assert/strict";
import { Bench, benchFor, handler, sdkHandler, SECRET } from "../handlers/bench.ts";
import { finish, Folder } from "../support/touba.ts";
import { sandboxedShell } from "./shell.ts";

const test = (name, fn) => Deno.test(name, { ignore: Deno.build.os !== "linux" }, fn);
const UNSUPPORTED = "HandlerSandboxScopeUnsupported";
const REFUSED = /Read-only|busy|denied|Is a directory/;

async function sh(folder, script) {
  const { code, stdout, stderr } = await finish(folder.spawn(["sh", "-ec", script]));
  assert.equal(code, 0, stderr);
  return stdout.trim();
}

test("every process is in the OS sandbox unless it opts out, or is a deno handler that starts nothing", async () => {
  for (
    const [command, grants, required, layers] of [
      ["sh", [], undefined, ["os"]],
      ["sh", [], false, []],
      ["deno", [], undefined, ["permissions"]],
      ["deno", [], true, ["permissions", "os"]],
      ["deno", ["process"], undefined, ["permissions", "os"]],
      ["deno", ["process"], false, ["permissions"]],
    ]
  ) {
    const binding = { handler: handler(command, ["work.js"]), grants, sandbox: { required } };
    await using bench = new Bench({ files: { "work.js": "" }, binding });
    assert.deepEqual(bench.admit(), layers);
  }
});

test("a script beside the manifest can load what it imports, and nothing else there", async () => {
  const files = {
    "work.mjs": `import fs from "node:fs"; import word from "./near.mjs";
      console.log(JSON.stringify({ ok: true, value: [word, fs.existsSync("notes.txt")] }));`,
    "near.mjs": 'export { default } from "./lib/far.mjs";',
    "lib/far.mjs": 'export default "far";',
    "work.py": `import json, os, near
print(json.dumps({"ok": True, "value": [near.word, os.path.exists("notes.txt")]}))`,
    "near.py": "from lib.far import word",
    "lib/far.py": 'word = "far"',
    "notes.txt": "",
  };
  for (const launch of [handler("node", ["work.mjs"]), handler("/usr/bin/python3", ["work.py"])]) {
    await using bench = new Bench({ files, binding: { handler: launch } });
    assert.deepEqual(await bench.value(), ["far", false]);
  }
});

test("a failure that the sandbox caused names the grant, the list and the path", async () => {
  const files = { "docs/a.txt": "", "out/kept": "", ".env": "", [`docs/${SECRET}`]: "" };
  for (
    const [script, help] of [
      ["cat docs/a.txt", /add filesystem_read to .* add "docs\/a.txt" to sandbox.read_paths/],
      ["echo x > out/new.txt", /add filesystem_write to .* add "out" to sandbox.write_paths/],
      ["/usr/bin/python3 -c \"open('docs/a.txt')\"", /"docs\/a.txt" to sandbox.read_paths/],
      ["/usr/bin/python3 -c \"import socket; socket.gethostbyname('a.invalid')\"", /add network to .*network_hosts/],
      ["cd docs", /"docs" to sandbox.read_paths/],
      ["/usr/bin/python3 -c \"import os; os.makedirs('fresh/a')\"", /to sandbox.write_paths/],
      ["/usr/bin/python3 -c \"import sqlite3; sqlite3.connect('out/a.db')\"", /database's file to sandbox.write_paths/],
      ["/usr/bin/curl -sS http://127.0.0.1:9/", /add network to .*network_hosts/],
      ...["docs/absent.txt", ".env", `docs/${SECRET}`].map((path) => [`cat ${path}`, /^--handler-logs/]),
    ]
  ) {
    await using bench = new Bench({ files, binding: { handler: handler("sh", ["-c", script]) } });
    const error = await bench.failure("lost", "ToolHandlerNonZeroExit", null, { secrets: { API_KEY: SECRET } });
    assert.match(error.help, help);
  }
  const source = sdkHandler('return fs.readFileSync("docs/a.txt", "utf8");', 'import fs from "node:fs";');
  await using node = benchFor("node", source, { files, binding: { sandbox: {} } });
  assert.match((await node.response()).error.message, /"docs\/a.txt" to sandbox.read_paths/);
  await using deno = benchFor("deno", source, { files });
  assert.match(
    (await deno.failure("lost", "ToolHandlerSandboxAccessDenied")).help,
    /"docs\/a.txt" to sandbox.read_paths/,
  );
});

test("the project's root can be a scope, less Touba's own files", async () => {
  const files = { ".touba/store": SECRET, "keys/real.env": SECRET, "src/main.tb": "module main", "README": "hello" };
  await using bench = sandboxedShell({ write_paths: ["."] }, {}, {
    files,
    unreadable: ["keys/real.env", ".touba/state/runs.sqlite"],
    unwritable: ["src/main.tb"],
  });
  assert.equal(await bench.value("echo new >src/file; ls .touba; cat README keys/real.env src/file"), "hellonew");
  for (
    const attempt of [
      ...["touba.manifest.json", "src/main.tb", "touba.project.json", ".touba/x", "node_modules/x"].map((path) =>
        `echo >${path}`
      ),
      ...["touba.manifest.json", "src", "keys", ".touba"].map((path) => `mv ${path} moved`),
    ]
  ) assert.match(await bench.value(attempt), REFUSED, attempt);
  await bench.handlers.close();
  assert.ok(!bench.folder.exists("touba.project.json") && !bench.folder.exists("node_modules"));

  await using above = sandboxedShell({ read_paths: [".."] });
  assert.throws(() => above.admit(), { code: UNSUPPORTED });
  await using journal = sandboxedShell({ read_paths: ["."] }, {}, { unreadable: ["runs.sqlite"] });
  assert.throws(() => journal.admit(), { code: UNSUPPORTED, message: /runs.sqlite/ });
});

test("a client's settings in a write scope can be neither changed nor made, and .env.local is empty", async () => {
  using repository = new Folder({
    ".vscode/tasks.json": "{}",
    ".env.local": SECRET,
    ".envrc": SECRET,
    ".env.test": SECRET,
    ".env.example": "A=",
  });
  const at = `cd ${repository.root};`;
  await using first = sandboxedShell({ write_paths: [repository.root] });
  await using second = sandboxedShell({ write_paths: [repository.root] });
  assert.equal(await first.value(`${at} cat .env*`), "A=");
  await second.value("true");
  await first.handlers.close();
  for (
    const attempt of [
      "echo >.vscode/tasks.json",
      "echo >.mcp.json",
      "mkdir -p .claude/x",
      "rmdir .cursor",
      "mv .codex x",
    ]
  ) {
    assert.match(await second.value(`${at} ${attempt}`), REFUSED, attempt);
  }
  await second.handlers.close();
  assert.equal(await sh(repository, "ls -A | xargs"), ".env.example .env.local .env.test .envrc .vscode");
});

test("a handler's plain folder holds no placeholder, and settings that it makes there are set aside", async () => {
  using data = new Folder({ "a": "" });
  await using bench = sandboxedShell({ write_paths: [data.root] });
  assert.equal(await bench.value(`cd ${data.root}; ls -A; echo {} >.mcp.json`), "a");
  await bench.handlers.close();
  assert.match(await sh(data, "ls -A | xargs"), /^\.mcp\.json\.refused-\w+ a$/);
});

test("git works in a worktree, and commits as the user", async () => {
  using folder = new Folder({ "forged/kept": "" });
  await sh(
    folder,
    `git init -q main; printf '[user]\nname=Ana\nemail=ana@example.com\n' >identity; cd main
    git config include.path ${folder.path("identity")}; git commit -q --allow-empty -m a; git worktree add -q ../tree
    cp ../tree/.git ../forged/.git`,
  );
  const [tree, forged] = [folder.path("tree"), folder.path("forged")];
  const commit = `cd ${tree}; touch b; git add b && git commit -qm b && git log -1 --format='%an %ae'`;
  await using reader = sandboxedShell({ write_paths: [tree] });
  assert.equal(await reader.value(`git -C ${tree} log --format=%s`), "a");
  assert.match(await reader.value(commit), REFUSED);
  await using committer = sandboxedShell({ write_paths: [tree], git_writable: true });
  assert.equal(await committer.value(commit), "Ana ana@example.com");
  await using forger = sandboxedShell({ write_paths: [forged], git_writable: true });
  assert.match(await forger.value(`ls ${folder.path("main/.git")}`), /No such file|denied/);
});

test("a linked node_modules or .git works, and a link that is replaced is put back", async () => {
  using folder = new Folder({ "shared/node_modules/a": "package", "repo/kept": "" });
  await sh(folder, "git init -q repo; mv repo/.git store; ln -s ../store repo/.git; ln -s ../shared/node_modules repo");
  const at = `cd ${folder.path("repo")};`;
  await using bench = sandboxedShell({ write_paths: [folder.path("repo")], read_paths: [folder.path("store")] });
  assert.equal(await bench.value(`${at} cat node_modules/a; git status -s kept`), "package?? kept");
  assert.match(await bench.value(`${at} touch node_modules/b`), REFUSED);
  await bench.value(`${at} ln -sfn /etc .git`);
  await bench.handlers.close();
  assert.equal(Deno.readLinkSync(folder.path("repo/.git")), "../store");
});
