import assert from "node:assert/strict";
import { parseManifest } from "../../src/core/authority/manifest/manifest.ts";
import { handlerEntry } from "../../src/platform/sandbox/handler_entry.ts";
import { Folder } from "../support/touba.ts";
import { handler, TOOL } from "./bench.ts";

Deno.test("a handler's file is told from its flags and its data", () => {
  using folder = new Folder({ "main.py": "", "pre.mjs": "", "data.csv": "", work: "" });
  for (
    const [line, file, argIndex] of [
      ["deno x.ts data.csv", "x.ts", 0],
      ["deno run x.ts", "x.ts", 1],
      ["node --import pre.mjs x.mjs", "x.mjs", 2],
      ["python3 -u work", "work", 1],
      ["uv run main.py", "main.py", 1],
      [".venv/bin/python main.py", "main.py", 0],
      ["./work data.csv", "work", -1],
      ["python3 -m tools data.csv"],
      ["docker run image /app/main.py"],
      ["sh -c main.py"],
    ]
  ) {
    const [command, ...args] = line.split(" ");
    const bindings = { [TOOL]: { handler: handler(command, args) } };
    const text = JSON.stringify({ manifest_version: "touba-manifest-v1", bindings });
    const manifest = parseManifest(text, folder.path("touba.manifest.json"));
    const entry = handlerEntry(manifest, manifest.value.bindings.get(TOOL));
    assert.deepEqual(entry, file && { path: folder.path(file), argIndex }, line);
  }
});
