import assert from "node:assert/strict";
import { Bench, handler, TOOL } from "../handlers/bench.ts";

const UNSUPPORTED = "HandlerSandboxScopeUnsupported";

function project(binding, links = {}) {
  const bench = new Bench({
    files: { "handlers/a/work.ts": "", "data/kept": "", "nested/.env": "", "keys/real.env": "" },
    binding: { handler: handler("deno", ["handlers/a/work.ts"]), grants: ["filesystem_write"], ...binding },
    otherBindings: { [`${TOOL}2`]: { handler: handler("python3", ["scripts/other.py"]) } },
    unreadable: ["state/runs.sqlite", "linked.env"],
    unwritable: ["src/main.tb"],
    reserved: ["API_KEY"],
  });
  for (const [path, target] of Object.entries({ "linked.env": "keys/real.env", ...links })) {
    Deno.symlinkSync(target, bench.folder.path(path));
  }
  return bench;
}

const UNREADABLE = [
  ".",
  "..",
  "/",
  ".touba",
  ".touba/state",
  ".env",
  "data/..",
  "state",
  "keys",
  "nested",
  "up",
  "ahead",
];
const UNWRITABLE = ["src", "touba.manifest.json", "touba.project.json", "handlers", "handlers/b", "scripts"]
  .concat("node_modules/x", ".git/hooks");
const LINKS = { up: ".", ahead: ".touba/not_made_yet" };

Deno.test("a scope that reaches a protected path is refused, once links are resolved", async () => {
  for (const list of ["read_paths", "code_paths", "write_paths"]) {
    for (const path of [...UNREADABLE, ...UNWRITABLE, "data", "data/new", "statement", ".touba2"]) {
      await using bench = project({ sandbox: { [list]: [path] } }, LINKS);
      if (UNREADABLE.includes(path) || (list === "write_paths" && UNWRITABLE.includes(path))) {
        assert.throws(() => bench.admit(), { code: UNSUPPORTED, help: /subfolders/ }, `${list} ${path}`);
      } else assert.deepEqual(bench.admit(), ["permissions"], `${list} ${path}`);
    }
  }
});

Deno.test("a link that moves after admission is caught when the process starts", async () => {
  await using bench = project({ sandbox: { write_paths: ["later"] } });
  bench.admit();
  Deno.symlinkSync(".touba", bench.folder.path("later"));
  await bench.failure("unsent", UNSUPPORTED);
});

Deno.test("a list that no sandbox enforces is refused", async () => {
  for (const list of ["read_paths", "write_paths", "code_paths", "network_hosts", "commands"]) {
    await using bare = project({ handler: handler("node", ["work.mjs"]), sandbox: { required: false, [list]: [] } });
    assert.throws(() => bare.admit(), { code: UNSUPPORTED, message: new RegExp(list) });
  }
  await using enclosed = project({
    handler: handler("node", ["work.mjs"]),
    sandbox: { required: true, commands: ["x"] },
  });
  assert.throws(() => enclosed.admit(), { code: UNSUPPORTED, help: /"command": "deno"/ });
});

Deno.test("a host is a name or an address, with or without a port", async () => {
  await using good = project({
    sandbox: { network_hosts: ["example.com", "a-b.example:443", "[::1]:80", "10.0.0.1", "*.example.com:443"] },
  });
  good.admit();
  for (
    const host of [
      "https://example.com",
      "example.com/v1",
      "*",
      "a.*.example",
      "a.example, b.example",
      "example.com:70000",
      "[1]",
    ]
  ) {
    await using bad = project({ sandbox: { network_hosts: [host] } });
    assert.throws(() => bad.admit(), { code: UNSUPPORTED, help: /no scheme/ });
  }
  await using accented = project({ sandbox: { network_hosts: ["café.example"] } });
  assert.throws(() => accented.admit(), { code: UNSUPPORTED, help: /xn--caf-dma\.example/ });
});

Deno.test("a path that counts on a shell to expand it is refused", async () => {
  for (const path of ["~", "~/data", "data/*", "data/**/*.csv"]) {
    await using bench = project({ sandbox: { read_paths: [path] } });
    assert.throws(() => bench.admit(), { code: UNSUPPORTED, message: /does not expand/ });
  }
});

Deno.test("env cannot pass a secret round the gate, and deno takes no flags", async () => {
  for (
    const [launch, help] of [
      [handler("node", ["work.mjs"], { env: ["LANG", "API_KEY"] }), /take it out of env/],
      [handler("deno", ["run", "-A", "handlers/a/work.ts"]), /only the file/],
      [handler("deno", ["--allow-net", "handlers/a/work.ts"]), /only the file/],
      [handler("deno", ["run"]), /only the file/],
    ]
  ) {
    await using bench = project({ handler: launch });
    assert.throws(() => bench.admit(), { code: "InvalidToolBindingManifest", help });
  }
});
