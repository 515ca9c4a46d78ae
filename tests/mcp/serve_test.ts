import assert from "node:assert/strict";
import { finish, Folder, TOUBA, until } from "../support/touba.ts";
import { shop } from "./shop.ts";
import { isRunning, serve } from "./support.ts";

Deno.test("every schema is a plain object, and an Optional field is a key that may be absent", async () => {
  using folder = shop();
  await using touba = await folder.serve();
  const { tools } = await touba.client.listTools();
  for (const schema of tools.flatMap(({ inputSchema, outputSchema }) => [inputSchema, outputSchema])) {
    assert.equal(schema.type, "object");
    assert.doesNotMatch(JSON.stringify(schema), /\$ref|oneOf|anyOf/);
  }
  const { Pid, Colours, Same, Maybe } = Object.fromEntries(tools.map((tool) => [tool.name, tool]));
  assert.deepEqual(Pid.inputSchema.properties, {});
  assert.deepEqual(Colours.outputSchema.properties, { result: { type: "array", items: { type: "string" } } });
  assert.deepEqual([Same.inputSchema.required, Same.outputSchema.required], [["filter"], ["word"]]);
  assert.deepEqual(Same.outputSchema.properties.limit, { type: "integer", minimum: 1 });
  assert.deepEqual(Maybe.outputSchema.required, []);

  const data = async (name, args) => (await touba.call(name, args)).structuredContent;
  assert.deepEqual(await data("Colours"), { result: ["red", "blue"] });
  assert.deepEqual(await data("Same", { filter: { word: "é", limit: 3 } }), { word: "é", limit: 3 });
  assert.deepEqual(await data("Same", { filter: { word: "", limit: null }, tag: "x" }), { word: "" });
  assert.deepEqual(await data("Maybe", { items: [{ present: false }, { present: true, value: 1 }] }), {});
  assert.deepEqual(await data("Maybe", { items: [], tag: "" }), { result: "" });
});

Deno.test("a skill that only shows reaches a client that reads only structured content", async () => {
  using folder = new Folder({
    "a.tb": 'module a\nskill Hello\n    do\n        show\n            with message as "hi"\n',
  });
  await using touba = await serve(folder, ["a.tb", "--expose", "Hello"]);
  assert.deepEqual((await touba.call("Hello")).structuredContent, { result: null, messages: ["hi"] });
});

Deno.test("annotations follow the contracts and layers of all that a call can reach", async () => {
  using folder = shop();
  await using touba = await folder.serve();
  const hints = Object.fromEntries((await touba.client.listTools()).tools.map((tool) => [tool.name, tool.annotations]));
  assert.deepEqual(hints.Pid, {
    readOnlyHint: true,
    destructiveHint: false,
    idempotentHint: true,
    openWorldHint: false,
  });
  const worst = { readOnlyHint: false, destructiveHint: true, idempotentHint: false, openWorldHint: true };
  for (const name of ["Hang", "Pay", "PayWhom"]) assert.deepEqual(hints[name], worst, name);
});

Deno.test("only what is named is offered, each call is a traced run, and its handler stays warm", async () => {
  using folder = shop();
  await using touba = await folder.serve({}, ["--expose", "Pid", "tool:shop/Pid", "Fetch"]);
  assert.deepEqual((await touba.client.listTools()).tools.map(({ name }) => name), ["Pid", "Fetch"]);
  await assert.rejects(touba.call("Pay", { payee: "a", cents: 1 }), /EntryNotFound/);
  const [first, second] = [await touba.call("Pid"), await touba.call("Pid")];
  assert.ok(first.structuredContent?.result > 0, first.text);
  assert.deepEqual(second.structuredContent, first.structuredContent);
  assert.notEqual(second.runId, first.runId);
  const { stdout } = await folder.touba(["runs", "show", second.runId, "--output", "trace"]);
  assert.match(stdout, /tool_binding_authorized/);
});

Deno.test("a refusal is a tool error with its code, and only the operator hears how to lift it", async () => {
  using folder = shop();
  await using touba = await folder.serve();
  const { isError, text, structuredContent } = await touba.call("Fetch");
  assert.deepEqual([isError, structuredContent], [true, undefined]);
  assert.equal(text, "ToolCapabilityNotGranted: Fetch requires network, and its binding does not grant it");
  await until(() => touba.stderr.includes('add "network" to its grants'), "the advice is on stderr");
  for (const args of [{}, { payee: "a", cents: 2 ** 53 }, { payee: "a", cents: 1, approved: true }]) {
    assert.match((await touba.call("Pay", args)).text, /^EntryInputSchemaInvalid: /);
  }
});

Deno.test("cancelling a call stops its handler and its run", async () => {
  using folder = shop();
  await using touba = await folder.serve();
  const cancel = new AbortController();
  const refused = assert.rejects(touba.call("Hang", {}, { signal: cancel.signal }));
  await until(() => folder.exists("pid") && folder.read("pid"), "the handler has begun");
  cancel.abort();
  await refused;
  await until(() => !isRunning(folder.read("pid")), "the handler is gone", 20_000);
  await until(async () => /cancelled/.test((await folder.touba(["runs", "list"])).stdout), "the run is cancelled");
});

Deno.test("stdout holds only the protocol, and a client that leaves takes the handlers with it", async () => {
  using folder = shop();
  const [command, ...args] = [
    ...TOUBA,
    ..."mcp serve shop.tb --manifest manifest.json --expose-module shop".split(" "),
  ];
  const pipes = { stdin: "piped", stdout: "piped", stderr: "piped" };
  const child = new Deno.Command(command, { args, cwd: folder.root, ...pipes }).spawn();
  const clientInfo = { name: "old", version: "1" };
  const lines = [
    { id: 1, method: "initialize", params: { protocolVersion: "2024-11-05", capabilities: {}, clientInfo } },
    { method: "notifications/initialized" },
    { id: 2, method: "tools/call", params: { name: "Colours" } },
    { id: 3, method: "tools/call", params: { name: "Hang" } },
  ].map((message) => `${JSON.stringify({ jsonrpc: "2.0", ...message })}\r\n`);
  const stdin = child.stdin.getWriter();
  await stdin.write(new TextEncoder().encode(`not json\n${lines.join("")}`));
  await until(() => folder.exists("pid") && folder.read("pid"), "the handler has begun");
  await stdin.close();
  const { code, stdout } = await finish(child);
  const [_parseError, hello, colours, ...others] = stdout.trim().split("\n").map((line) => JSON.parse(line).result);
  assert.deepEqual([code, hello.protocolVersion, colours.content[1].text, others], [0, "2024-11-05", "mixing", []]);
  assert.equal(isRunning(folder.read("pid")), false);
});

Deno.test("what a decision provider logs goes to stderr", async () => {
  using folder = new Folder({
    "desk.tb": `module desk
function Yes
    description "Says yes"
    gives Text
    do
        give "yes"
agent Clerk
    responsibility "Answer"
    gives Text
    uses Yes
    callable_by strategy Ask
strategy Ask
    gives Text
    uses Clerk
    do
        Clerk
            into said
        give said
`,
    "provider.mjs": `export default () => (console.log("thinking"), { action: "answer_directly", result: "no" });`,
  });
  await using touba = await serve(folder, ["desk.tb", "--expose", "Ask", "--agent-decision-provider", "provider.mjs"]);
  assert.equal((await touba.call("Ask")).text, '{"result":"no"}');
  await until(() => touba.stderr.includes("thinking"), "the log is on stderr", 20_000);
});

Deno.test("a server that could not offer what it was told to does not start", async () => {
  using folder = new Folder({
    "a.tb": "module a\nimport tool Other from b\ntool Find\n    gives Text\n",
    "b.tb": "module b\ntool Find\n    gives Text\ntool Other\n    gives Text\n",
  });
  const refusals = {
    "": "InvalidCommandLine",
    "--expose Fnid": "EntryNotFound",
    "--expose Find": "EntryAmbiguous",
    "--expose-module c": "EntryNotFound",
    "--expose-module a b": "McpToolNameConflict",
    "--expose Other --require-supply-chain-lock": "SupplyChainLockRequired",
  };
  for (const [flags, code] of Object.entries(refusals)) {
    const { stdout, stderr } = await folder.touba(`mcp serve a.tb ${flags}`.trim().split(" "));
    assert.deepEqual([stdout, stderr.match(/^error\[(\w+)/)?.[1]], ["", code], stderr);
  }
});
