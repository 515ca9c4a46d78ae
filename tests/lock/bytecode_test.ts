import assert from "node:assert/strict";
import { ok, PROJECT, refused, TWICE } from "../project/fixtures.ts";
import { finish, Folder } from "../support/touba.ts";

const PYTHON = "/usr/bin/python3";
const ENTRY = "handlers/work.py";
const WORK = `import json, os, sys
sys.path[:0] = [os.path.dirname(__file__)]
import helper
sys.stdin.read()
print(json.dumps({"ok": True, "value": helper.WORD}))
`;
const onLinux = { ignore: Deno.build.os !== "linux" };

function project(launch, required = false) {
  const binding = { handler: { kind: "process", ...launch }, sandbox: { required }, timeout_ms: 60_000 };
  const folder = new Folder({
    "touba.project.json": PROJECT,
    "src/main.tb": TWICE,
    "touba.manifest.json": { manifest_version: "touba-manifest-v1", bindings: { "tool:main/Work": binding } },
    [ENTRY]: `#!${PYTHON}\n${WORK}`,
    "handlers/helper.py": 'WORD = "reviewed"\n',
    "other.py": 'WORD = "planted"\n',
  });
  Deno.chmodSync(folder.path(ENTRY), 0o755);
  return folder;
}

/** Compiles `other.py` to the path that a Python expression gives. */
async function plant(folder, target) {
  const script = `import importlib.util, py_compile as c
c.compile("other.py", ${target}, invalidation_mode=c.PycInvalidationMode.UNCHECKED_HASH)`;
  assert.equal((await finish(folder.spawn([PYTHON, "-c", script]))).code, 0);
}

const LAUNCHES = {
  "as a command": [{ command: PYTHON, args: [ENTRY] }],
  "in isolated mode": [{ command: PYTHON, args: ["-I", ENTRY] }],
  "by its #! line": [{ command: ENTRY }],
  "in the OS sandbox": [{ command: PYTHON, args: ["-I", ENTRY] }, true],
};

for (const [how, [launch, required]] of Object.entries(LAUNCHES)) {
  Deno.test(`under a lock, Python started ${how} runs the source and not a .pyc in __pycache__`, onLinux, async () => {
    using folder = project(launch, required);
    await plant(folder, 'importlib.util.cache_from_source("handlers/helper.py")');
    const run = "run src/main.tb --manifest touba.manifest.json --output result";
    assert.match((await ok(folder, run)).stdout, /planted/);
    await ok(folder, "supply-chain generate --project .");
    await ok(folder, "supply-chain approve --project . --by release-team");
    assert.match((await ok(folder, "run --project . --profile prod --output result")).stdout, /reviewed/);
  });
}

Deno.test("a .pyc that an import would find before the locked source is refused", onLinux, async () => {
  using folder = project({ command: PYTHON, args: [ENTRY] });
  await ok(folder, "supply-chain generate --project .");
  await plant(folder, '"handlers/helper/__init__.pyc"');
  assert.match(
    (await refused(folder, "supply-chain validate", "HandlerPackageChanged")).stderr,
    /__init__.pyc is in use/,
  );
});
