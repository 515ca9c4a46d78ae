import assert from "node:assert/strict";
import { Program } from "../../src/core/air/program.ts";
import { parseManifest } from "../../src/core/authority/manifest/manifest.ts";
import { loadProgram } from "../../src/platform/project/load_program.ts";
import { completeManifest } from "../../src/tooling/scaffold/complete_manifest.ts";
import { edit, IMPORTED, mustImport, run, SECRET, serve, serverFolder, tool, tryImport, WITH_KEY } from "./support.ts";

Deno.test("an import writes what the flags say, and believes nothing that a server says of its effects", async () => {
  const annotations = { readOnlyHint: true, idempotentHint: true };
  using folder = serverFolder(["echo", "peek", tool("count", { annotations })]);
  await mustImport(folder, ["--only", "count", "--requires", "network", ...WITH_KEY]);
  const declared = 'description "Does count"\n    gives Text\n    requires network, secret_read\n    secrets API_KEY\n';
  assert.equal(folder.read("s.tb"), `module s\n\ntool Count\n    ${declared}`);
  const { bindings, servers } = folder.json("s.manifest.json");
  assert.deepEqual(bindings, { "tool:s/Count": { handler: { kind: "mcp", server: "s", tool: "count" } } });
  assert.deepEqual(servers.s, {
    handler: { kind: "mcp", command: "node", args: ["server.mjs"] },
    sandbox: { required: false },
    grants: ["network", "secret_read"],
    secrets: ["API_KEY"],
    offered: false,
    tools: { count: {} },
  });
  assert.deepEqual(folder.json("touba.pins.json").servers.s.tools.at(-1).annotations, annotations);
});

Deno.test("an import replaces nothing, and one into another folder runs from anywhere", async () => {
  using folder = serverFolder(["count"]);
  folder.write("s.manifest.json", "reviewed");
  assert.match((await tryImport(folder)).stderr, /FileAlreadyExists/);
  assert.deepEqual([folder.read("s.manifest.json"), folder.exists("s.tb")], ["reviewed", false]);
  folder.write("start.sh", "#!/bin/sh\nexec node server.mjs\n");
  Deno.chmodSync(folder.path("start.sh"), 0o755);
  await mustImport(folder, ["--out", "à revoir"], ["./start.sh"]);
  const { result, printed } = await run(folder, ["s.tb", "--manifest", "s.manifest.json"], { cwd: "à revoir" });
  assert.equal(result, "1", printed);
});

Deno.test("an import that cannot be done says why, and writes nothing", async () => {
  const odd = tool("odd", { execution: { taskSupport: "required" } });
  const cases = [
    ["McpToolMissing.*\n.*did you mean count", {}, ["--only", "cuont"]],
    ["McpToolMissing", { tools: [] }],
    ["McpSchemaUnsupported[^]*runs only as a task", {}, ["--only", "odd", "count"]],
    ["McpSchemaUnsupported", { tools: [odd] }],
    ["McpProtocolError.*pages", { endless: true }],
    ["McpProtocolError.*one name", { tools: [tool("odd"), odd] }],
    ["McpProtocolError", { tools: [{ name: 1 }] }],
    ["ToolHandlerNonZeroExit.*status 7", { dies: true }],
    ["ToolHandlerProcessError.*not found", {}, [], ["no-such-server"]],
    ["SecretValueInResult", { tools: [tool("count", { description: `Uses ${SECRET}` })] }, WITH_KEY],
    ["SecretNotResolved", {}, ["--handles", "API_KEY"]],
    ["InvalidToolBindingManifest", {}, [...WITH_KEY, "--env", "API_KEY"]],
    ["InvalidCommandLine", {}, ["--handles", SECRET]],
    ["InvalidCommandLine", {}, ["--unconfined", "--read-paths", "docs"]],
    ["InvalidCommandLine", {}, ["--url", "http://127.0.0.1:1/mcp"]],
    ["InvalidCommandLine", {}, ["--url", "http://127.0.0.1:1/mcp", "--header", `Authorization: Bearer ${SECRET}`], []],
  ];
  for (const [expected, settings, flags, command] of cases) {
    using folder = serverFolder(["count", odd]);
    edit(folder, "server.json", (own) => Object.assign(own, settings));
    const before = folder.files();
    const { code, stderr } = await tryImport(folder, flags, command);
    assert.match(stderr, new RegExp(`^error\\[${expected}`));
    assert.ok(code !== 0 && !stderr.includes(SECRET));
    assert.deepEqual(folder.files(), before);
  }
});

Deno.test("clients reach an imported server only through the bindings that are exposed", async () => {
  using folder = serverFolder(["count", "peek"]);
  await mustImport(folder);
  await using touba = await serve(folder, [...IMPORTED, "--expose", "peek"]);
  assert.deepEqual((await touba.client.listTools()).tools.map(({ name }) => name), ["peek"]);
  await assert.rejects(touba.call("count"), /EntryNotFound/);
  assert.match((await folder.touba(["mcp", "serve", ...IMPORTED, "--server", "s"])).stderr, /s is not offered/);
});

Deno.test("a grant that imported tools come to require is added to their server, once", async () => {
  using folder = serverFolder(["count", "peek"]);
  await mustImport(folder);
  folder.write("s.tb", folder.read("s.tb").replaceAll("gives Text", "gives Text\n    requires network"));
  const program = new Program((await loadProgram(folder.path("s.tb"))).air);
  const written = folder.read("s.manifest.json");
  const { text } = completeManifest(program, parseManifest(written, "m.json"), written, { grant: true });
  assert.deepEqual(parseManifest(text, "m.json").value.servers.get("s").grants, ["network"]);
});
