import assert from "node:assert/strict";
import { dirname } from "node:path";
import { Folder } from "../support/touba.ts";
import { inBareRoot, librariesOf, printed } from "./bare_root.ts";

const PYTHON = Deno.realPathSync("/usr/bin/python3");

const HANDLER = `import json, os
def attempt(act):
    try: return act()
    except OSError: return "refused"
outcomes = [
    attempt(lambda: open("data/in").read()),
    attempt(lambda: open("/tmp/key").read()),
    attempt(lambda: open("/tmp/new", "w").write("x") and "written"),
    attempt(lambda: os.chmod("/tmp/key", 0o644) or "changed"),
]
print(json.dumps({"ok": True, "value": " ".join(outcomes)}))`;

function manifest(sandbox) {
  const handler = { kind: "process", command: "/usr/bin/python3", args: ["handlers/work.py"] };
  const binding = { handler, grants: ["filesystem_read"], timeout_ms: 60_000, sandbox };
  return { manifest_version: "touba-manifest-v1", bindings: { "tool:demo/Work": binding } };
}

Deno.test("with only busybox, glibc and Python, and no namespaces, the single file confines a Python handler", async () => {
  using project = new Folder({
    "demo.tb": "module demo\n\ntool Work\n    gives Text\n    requires filesystem_read\n",
    "handlers/work.py": HANDLER,
    "data/in": "granted",
    "confined.json": manifest({ read_paths: ["data"] }),
    "open.json": manifest({ required: false }),
  });
  const library = dirname(printed(PYTHON, "-c", "import os; print(os.__file__)").trim());
  const more = [
    "--disable-userns",
    ...["--ro-bind", PYTHON, "/usr/bin/python3", "--ro-bind", project.root, "/project"],
    ...[library, ...librariesOf(PYTHON)].flatMap((path) => ["--ro-bind", path, path]),
  ];
  const { code, stdout, stderr } = await inBareRoot(
    `unshare -U true 2>/dev/null || echo "no namespaces"
    printf secret >key
    cp -r /project app
    cd app
    for manifest in confined.json open.json; do
      touba run demo.tb --manifest $manifest --output json | grep -m1 '"result"' | cut -d'"' -f4
    done
    touba doctor | grep -o 'Landlock\\|held a host list'`,
    { more },
  );
  assert.equal(code, 0, stderr);
  assert.deepEqual(stdout.trimEnd().split("\n"), [
    "no namespaces",
    "granted refused refused refused",
    "granted secret written changed",
    "Landlock",
    "held a host list",
  ]);
});
