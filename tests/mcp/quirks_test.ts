/** Local servers and their clients as they really are. */
import assert from "node:assert/strict";
import { TemporaryFolder } from "../../src/platform/sandbox/temporary_folder.ts";
import { Folder, until } from "../support/touba.ts";
import { callOf, codeOf, converse, dataOf, gatewayFolder, openTool, scripted } from "./gateway.ts";
import { isRunning, SECRET } from "./support.ts";

const STATELESS = { pin: "2026-07-28" };
const UI = "io.modelcontextprotocol/ui";

async function gatewayOf(settings, keys) {
  const folder = gatewayFolder({ s: scripted("s", keys) }, { s: { tools: ["act"], ...settings } });
  await folder.mustPin();
  return folder;
}

Deno.test("an exclusive bound that is written as a flag lets valid numbers pass, and no others", async () => {
  const properties = {
    above: { minimum: 0, exclusiveMinimum: true },
    upTo: { maximum: 5, exclusiveMaximum: false },
  };
  using folder = await gatewayOf({ tools: [{ name: "act", inputSchema: { type: "object", properties } }] });
  const calls = [{ above: 0.5, upTo: 5 }, { above: 0 }, { upTo: 6 }];
  const { answerTo } = await converse(folder, calls.map((args, index) => callOf(index + 1, "act", args)));
  assert.deepEqual([1, 2, 3].map((id) => answerTo(id).result.isError), [undefined, true, true]);
});

Deno.test("a keyword that is null or malformed is left to the server, and the rest still holds", async () => {
  const properties = {
    count: { type: "integer", maximum: null, minimum: 1, enum: null, multipleOf: 0 },
    name: { type: "string", maxLength: null, required: true, anyOf: null, $ref: null },
    list: { type: "array", items: null, maxItems: null },
    inner: { type: "object", required: true, properties: { free: null }, additionalProperties: null },
    age: { type: "int" },
    any: { type: ["any", "null"], oneOf: [], enum: [] },
    state: { type: "string", enum: ["open"], nullable: true },
    either: { anyOf: [{ type: "string" }], nullable: true },
    word: { not: { pattern: "^(?=x)" } },
    fixed: { const: null },
  };
  const inputSchema = { type: "object", properties, required: null };
  using folder = await gatewayOf({ tools: [{ name: "act", inputSchema }] });
  const valid = {
    count: 2,
    name: "a",
    list: [1],
    inner: { free: 1, more: 2 },
    age: 3,
    any: 4,
    state: null,
    either: null,
    word: "a",
    fixed: null,
  };
  const calls = Object.entries(valid).map(([key, value]) => ({ [key]: value }));
  const invalid = [{ count: 0 }, { name: 1 }, { state: "shut" }, { either: 1 }, { fixed: 1 }];
  const all = [...calls, ...invalid];
  const { answerTo } = await converse(folder, all.map((args, index) => callOf(index + 1, "act", args)));
  assert.deepEqual(all.filter((_, index) => answerTo(index + 1).result.isError), invalid);
});

Deno.test("extensions pass both ways where forward names them, but not tasks, nor a secret", async () => {
  const extensions = { [UI]: { mimeTypes: ["text/html"] } };
  const withTasks = { ...extensions, "io.modelcontextprotocol/tasks": {} };
  const cases = [
    [["extensions"], withTasks, extensions, extensions],
    [["extensions"], { [UI]: { key: SECRET } }, undefined, extensions],
    [[], extensions, undefined, undefined],
  ];
  for (const [forward, claimed, toServer, toClient] of cases) {
    using folder = await gatewayOf({ extensions: withTasks }, { forward });
    await using touba = await folder.serve({ capabilities: { extensions: claimed } });
    assert.deepEqual(dataOf(await touba.call("act")).capabilities.extensions, toServer);
    assert.deepEqual(touba.client.getServerCapabilities().extensions, toClient);
  }
});

Deno.test("a result that is no object is wrapped for a client of 2025, and only for one", async () => {
  const outputSchema = { type: "array", items: { $ref: "#/$defs/id" }, $defs: { id: { type: "integer" } } };
  using folder = await gatewayOf({ tools: [openTool("act", { outputSchema })] });
  for (const [mode, expected] of [["legacy", { result: [7] }], [STATELESS, [7]]]) {
    await using touba = await folder.serve({ mode });
    await touba.client.listTools();
    const giving = (structuredContent) =>
      touba.call("act", { result: { content: [{ type: "text", text: "" }], structuredContent } });
    assert.deepEqual((await giving([7])).structuredContent, expected);
    await assert.rejects(giving(["seven"]), /must be integer|Expected "integer"/);
  }
});

Deno.test("a request for roots during a stateless client's list is held for its next call", async () => {
  using folder = await gatewayOf({ wantsRoots: true }, { forward: ["resources", "roots"] });
  const roots = [{ uri: "file:///project" }];
  await using touba = await folder.serve({ mode: STATELESS, answers: { "roots/list": { roots } } });
  assert.equal((await touba.client.listResources()).resources.length, 1);
  assert.deepEqual(dataOf(await touba.call("act")).state.roots, roots);
});

Deno.test("a stateless client hears of a change below an address that it subscribed to", async () => {
  using folder = await gatewayOf({}, { forward: ["resources"] });
  await using touba = await folder.serve({ mode: STATELESS });
  const heard = [];
  touba.client.setNotificationHandler("notifications/resources/updated", ({ params }) => heard.push(params.uri));
  const subscription = await touba.client.listen({ resourceSubscriptions: ["s://notes"] });
  const uris = ["s://notes-old", "s://notes/a", "s://notes"];
  await touba.call("act", {
    notify: uris.map((uri) => ({ method: "notifications/resources/updated", params: { uri } })),
  });
  await until(() => heard.includes("s://notes"), "the last change is heard");
  assert.deepEqual(heard, uris.slice(1));
  await subscription.close();
});

Deno.test("a line that is not JSON gets a parse error, and an empty one nothing", async () => {
  using folder = await gatewayOf();
  const { received } = await converse(folder, ["", "{nope", { id: 1, method: "ping" }]);
  assert.deepEqual(received.filter(({ error }) => error).map(({ id, error }) => [id, error.code]), [[null, -32700]]);
});

Deno.test("a result that is too large to read fails its own call, wherever its id stands", async () => {
  using folder = await gatewayOf({}, { max_payload_bytes: 1000 });
  await using touba = await folder.serve();
  const write = touba.call("act", { pay: "once", until: "go" });
  await until(() => folder.exists("ledger"), "the write has begun");
  for (const idLast of [false, true]) {
    assert.equal(codeOf(await touba.call("act", { long: 17 << 20, idLast })), "ToolHandlerOutputTooLarge");
  }
  folder.write("go", "");
  assert.equal((await write).isError, undefined);
});

Deno.test("what a killed gateway leaves is cleared by the next, and a live one's is not", async () => {
  using folder = await gatewayOf({}, { tools: { "*": {} } });
  using temporary = new Folder({ "touba-mine/file": "" });
  const env = { TMPDIR: temporary.root };
  const owners = () => folder.files(".touba").filter((name) => name.includes("owner"));
  const live = new TemporaryFolder("touba-live-", temporary.root);
  const killed = await folder.serve({ env });
  const { pid } = dataOf(await killed.call("act"));
  const [owner] = owners();
  const own = [...Deno.readDirSync(temporary.root)].find(({ name }) => name.startsWith("touba-mcp-")).name;
  Deno.kill(killed.client.transport.pid, "SIGKILL");
  await until(() => !killed.client.transport && !isRunning(pid), "the gateway and its server are gone");
  assert.deepEqual([temporary.exists(own), folder.exists(owner)], [true, true]);
  await using next = await folder.serve({ env });
  // The same call could be taken for a repeat of the killed gateway's, which starts no server.
  await next.call("act", { again: true });
  assert.deepEqual(
    [temporary.exists(own), folder.exists(owner), temporary.exists(live.path), temporary.exists("touba-mine/file")],
    [false, false, true, true],
  );
  live.close();
});

Deno.test("a package that its registry does not have is named as not installed", async () => {
  await using registry = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {} },
    () => Response.json({}, { status: 404 }),
  );
  const server = { handler: { kind: "mcp", command: "npx", args: ["-y", "absent-server@1.0.0"] }, tools: { "*": {} } };
  using folder = gatewayFolder({ s: server }, {});
  const env = { XDG_DATA_HOME: folder.path("data"), npm_config_registry: `http://127.0.0.1:${registry.addr.port}` };
  const { stderr } = await folder.touba(["mcp", "pin"], { env });
  assert.match(stderr, /McpPackageNotInstalled.*404/);
});
