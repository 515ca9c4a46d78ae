import assert from "node:assert/strict";
import { Folder } from "../support/touba.ts";
import { serve } from "./support.ts";

const SHELL_SERVER = `import json, subprocess, sys
for line in sys.stdin:
    message = json.loads(line)
    result = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "sh", "version": "1"}}
    if message["method"] == "tools/list":
        result = {"tools": [{"name": "sh", "inputSchema": {"type": "object"}}]}
    if message["method"] == "tools/call":
        status, text = subprocess.getstatusoutput(message["params"]["arguments"]["script"])
        result = {"content": [{"type": "text", "text": text}], "isError": status != 0}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)`;

Deno.test(
  "a server's home lasts, and is its own for each identity",
  { ignore: Deno.build.os !== "linux" },
  async () => {
    using data = new Folder({ "plain": "seen" });
    const server = {
      handler: { kind: "mcp", command: "/usr/bin/python3", args: ["server.py"] },
      grants: ["filesystem_read"],
      sandbox: { read_paths: [data.root] },
      tools: { "*": { effect_contract: { kind: "none" } } },
    };
    using folder = new Folder({
      "server.py": SHELL_SERVER,
      "notes.txt": "",
      "touba.manifest.json": { manifest_version: "touba-manifest-v1", servers: { s: server } },
    });
    const [files, env] = [["--manifest", "touba.manifest.json"], { XDG_DATA_HOME: data.root }];
    assert.equal((await folder.touba(["mcp", "pin", ...files], { env })).code, 0);
    async function run(identity, script) {
      await using served = await serve(folder, [...files, "--as", identity], { env });
      return (await served.call("sh", { script })).content.map(({ text }) => text).join("\n");
    }
    await run("ana", "echo kept > ~/memory");
    assert.equal(await run("ana", "cat ~/memory"), "kept");
    assert.equal(await run("ben", `find ~ ${data.root} -name memory 2>/dev/null; cat ${data.path("plain")}`), "seen");
    assert.match(await run("ben", "cat notes.txt"), /add "notes.txt" to sandbox.read_paths/);
  },
);
