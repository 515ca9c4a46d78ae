/** What only Python can get wrong. The contract that every SDK keeps is in suite_test.ts. */
import assert from "node:assert/strict";
import { installPythonSdk } from "../../src/tooling/scaffold/install_sdk.ts";
import { Bench, handler, isRunning } from "../handlers/bench.ts";
import { finish, Folder, until } from "../support/touba.ts";

const FILES = {
  "handlers/shared.py": `from touba_sdk import Tool, define_tool
def serve(run, type_ref="builtin:Text"):
    define_tool(Tool(tool_ref="tool:demo/Work", input_signature=[{"name": "input", "type_ref": type_ref}]), run)
`,
  "handlers/work.py": `import asyncio, multiprocessing, os, subprocess
from handlers.shared import serve
async def run(request, context):
    if request == "loop":
        return id(asyncio.get_running_loop())
    if request == "stdin":
        return subprocess.check_output(["/bin/cat"], text=True)
    if request == "pool":
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            return pool.map(abs, [-1])
    if request == "not a number":
        return float("nan")
    if request == "spin":
        print(os.getpid(), file=open("pid", "w"), flush=True)
        while True:
            pass
    return request
serve(run, "optional:builtin:Text")
`,
};

Deno.test("one event loop serves every call, and no child takes a request or serves one", async () => {
  const binding = { handler: handler("python3", ["-m", "handlers.work"], { keep_alive: true }) };
  await using bench = new Bench({ files: FILES, binding });
  installPythonSdk(bench.folder.root);
  assert.equal(await bench.value("loop"), await bench.value("loop"));
  assert.equal(await bench.value("stdin"), "");
  assert.deepEqual(await bench.value("pool"), [1]);
  assert.equal(await bench.value("half a pair: \ud83d"), "half a pair: \ud83d");
  assert.equal((await bench.response("not a number")).error.message, "the handler threw ValueError");
});

Deno.test("a test may import a handler, and sends a plain Optional as Touba would", async () => {
  using folder = new Folder(FILES);
  installPythonSdk(folder.root);
  const script = `import json, handlers.work
from touba_sdk.testing import call_handler
print(json.dumps([call_handler("handlers.work", arguments=given) for given in ({}, {"input": None}, {"input": ""})]))`;
  const { stdout, stderr } = await finish(folder.spawn(["python3", "-c", script]));
  assert.deepEqual(JSON.parse(stdout), [{ present: false }, { present: false }, { present: true, value: "" }], stderr);
});

Deno.test("a handler that spins ends when Touba is killed outright", async () => {
  const bindings = {
    "tool:demo/Work": {
      handler: handler("python3", ["-m", "handlers.work"]),
      sandbox: { required: false },
      timeout_ms: 60_000,
    },
  };
  using folder = new Folder({
    ...FILES,
    "demo.tb": "module demo\n\ntool Work\n    takes input as Text\n    gives Text\n",
    "m.json": { manifest_version: "touba-manifest-v1", bindings },
  });
  installPythonSdk(folder.root);
  const touba = folder.start(["run", "demo.tb", "--manifest", "m.json", "--inputs-json", '{"input":"spin"}']);
  await until(() => folder.exists("pid") && folder.read("pid"), "the handler spins");
  touba.kill("SIGKILL");
  await touba.output();
  await until(() => !isRunning(Number(folder.read("pid"))), "the handler has ended");
});
