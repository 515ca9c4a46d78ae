import assert from "node:assert/strict";
import { Folder } from "../support/touba.ts";

const FAULTY = "module lib\ntype T\n    a is String\n";

Deno.test("check reports each fault of a folder once, without colour in a pipe", async () => {
  using folder = new Folder({
    "app.tb": "module app\nimport type T from lib\n",
    "lib.tb": FAULTY,
    "deep/latin.tb": new Uint8Array([0xe9]),
    "node_modules/x.tb": "nonsense",
    ".touba/x.tb": "nonsense",
  });
  const { code, stdout, stderr } = await folder.touba(["check"]);
  assert.deepEqual([code, stdout], [1, ""]);
  assert.deepEqual(stderr.match(/^error\[\w+/gm), ["error[UnknownTypeReference", "error[InvalidTextEncoding"]);
  assert.match(stderr, /lib\.tb:3:10\n 3 \| {5}a is String\n {3}\| {10}\^{6}\n {2}help: write Text\n/);
  assert.match(stderr, /checked 3 files: 2 errors, 0 warnings\n$/);
  assert.ok(!stderr.includes("\x1b"));
});

Deno.test("--output json is one object on stdout, even when nothing could be checked", async () => {
  using folder = new Folder({ "lib.tb": FAULTY, "empty/notes.txt": "" });
  const { code, stdout, stderr } = await folder.touba(["check", "./lib.tb", "lib.tb", "--output", "json"]);
  assert.deepEqual([code, stderr], [1, ""]);
  assert.deepEqual(JSON.parse(stdout), {
    schema_version: "touba-check-v1",
    ok: false,
    files: ["lib.tb"],
    diagnostics: [{
      severity: "error",
      code: "UnknownTypeReference",
      message: "there is no type named String",
      help: "write Text",
      file: "lib.tb",
      line: 3,
      column: 10,
      length: 6,
      source_line: "    a is String",
    }],
  });
  const empty = await folder.touba(["check", "empty", "--output", "json"]);
  assert.deepEqual([empty.code, JSON.parse(empty.stdout).diagnostics[0].code], [1, "FileNotFound"]);
});

Deno.test("a warning is shown, and does not fail the check", async () => {
  using folder = new Folder({
    "m.tb": "module m\ntool Pay\n    requires human_approval\nskill S\n    uses Pay\n    do\n        Pay\n",
  });
  const { code, stderr } = await folder.touba(["check", "m.tb"]);
  assert.equal(code, 0);
  assert.match(stderr, /^warning\[UnapprovedToolCall\][^]*m\.tb:7:9[^]*0 errors, 1 warning\n$/);
});
