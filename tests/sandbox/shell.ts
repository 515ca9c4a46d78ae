import { Bench, handler } from "../handlers/bench.ts";

/** A `keep_alive` handler in the OS sandbox, which answers with what the command that it is given prints. */
export function sandboxedShell(sandbox = {}, launch = {}, setup = {}) {
  const script = `import json, os, subprocess, sys
marker = os.environ["TOUBA_FRAME_MARKER"]
print(marker + "?", flush=True)
for line in sys.stdin:
    print(marker + "=" + json.dumps({"ok": True, "value": subprocess.getoutput(json.loads(line)["arguments"]["input"])}), flush=True)`;
  return new Bench({
    ...setup,
    binding: {
      handler: handler("/usr/bin/python3", ["-c", script], { keep_alive: true, ...launch }),
      grants: ["filesystem_read", "filesystem_write"],
      sandbox: sandbox,
    },
  });
}
