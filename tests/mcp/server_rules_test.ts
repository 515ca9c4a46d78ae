import assert from "node:assert/strict";
import { diffPins } from "../../src/core/authority/diff/diff_pins.ts";
import { parseManifest } from "../../src/core/authority/manifest/manifest.ts";
import { bindServers } from "../../src/core/authority/servers/bind_servers.ts";
import { compareManifests } from "../../src/platform/project/compare_manifests.ts";
import { remoteServer } from "../gateway/remote.ts";
import { codeOf, FILES, gatewayFolder, READ, scripted } from "./gateway.ts";
import { edit, object, run, SECRET } from "./support.ts";

const text = { type: "string" };
const MANIFEST = "touba.manifest.json";
const pay = { name: "pay", inputSchema: object({ "pay": text, "To Whom": text, "method": text }, ["pay"]) };

/** A program with types for the tools of the server `a`, which was in the manifest first. */
async function imported() {
  const folder = gatewayFolder({ a: scripted("a", { tools: { "*": {}, "hidden": false } }) }, {
    a: { tools: [pay, "hidden"] },
  });
  folder.write(MANIFEST, `// Reviewed.\n${folder.read(MANIFEST)}`);
  const { code, stderr } = await folder.touba(["mcp", "import", "--module", "s", "--server", "a", ...FILES]);
  assert.equal(code, 0, stderr);
  assert.match(folder.read(MANIFEST), /^\/\/ Reviewed/);
  const first = JSON.parse(folder.read(MANIFEST).replace(/.*\n/, ""));
  assert.deepEqual(Object.keys(first.bindings), ["tool:s/Pay"]);
  return Object.assign(folder, {
    rules(server, binding = {}, rest = {}) {
      folder.write(MANIFEST, { ...first, ...rest });
      edit(folder, MANIFEST, ({ servers, bindings }) => {
        Object.assign(servers.a, server);
        Object.assign(bindings["tool:s/Pay"], binding);
      });
    },
    async pay(whom = "ann") {
      const inputs = JSON.stringify({ request: { pay: "1", to_whom: { present: true, value: whom } } });
      const { reason } = await run(folder, ["s.tb", ...FILES, "--entry", "Pay", "--inputs-json", inputs]);
      return reason;
    },
  });
}

Deno.test("a program's binding adds to the rules of its server, and lifts none of them", async () => {
  using folder = await imported();
  const onlyAnn = { "To Whom": { allowed_values: ["ann"] } };
  folder.rules({ payload_constraints: { input: onlyAnn } }, { payload_constraints: { input: {} } });
  assert.deepEqual([await folder.pay(), await folder.pay("eve")], ["completed", "ToolPayloadConstraintViolation"]);

  const lax = { approval_policy: { unless: [{ "request.pay": { non_empty: true } }] } };
  folder.rules({ tools: { pay: { approval_policy: { unless: [onlyAnn] } } } }, lax);
  assert.deepEqual([await folder.pay(), await folder.pay("eve")], ["completed", "human_approval_pending"]);

  folder.rules({ rate_limit: { calls: 1, per: "1h" } }, { ...lax, rate_limit: { calls: 9, per: "1h" } });
  assert.deepEqual([await folder.pay(), await folder.pay()], ["completed", "ToolRateLimitExceeded"]);

  const distrust = { untrusted_data: { action: "refuse", inputs: ["request"] } };
  folder.rules({ trust: { targets: ["To Whom"], allow: [onlyAnn] } }, { trust: { targets: [] } }, distrust);
  assert.deepEqual([await folder.pay(), await folder.pay("eve")], ["completed", "UntrustedDataReachesTool"]);

  folder.rules({ tools: { pay: false } });
  assert.equal(await folder.pay(), "McpToolMissing");
  folder.rules({ secrets: ["API_KEY", "OTHER"] });
  assert.equal(await folder.pay(), "InvalidToolBindingManifest");
  assert.equal(folder.lines("ledger").length, 4);

  folder.rules({ payload_constraints: { output: { "content.text": { max_length: 1 } } } }, READ);
  assert.equal(await folder.pay(), "ToolPayloadConstraintViolation");
});

Deno.test("a remote server is imported by its address, and a program calls it", async () => {
  await using remote = remoteServer({ accepts: (key) => key === `Bearer ${SECRET}` });
  using folder = gatewayFolder({}, {});
  const key = ["--header", "Authorization: Bearer {API_KEY}", "--handles", "API_KEY", "--secrets", "secrets.json"];
  const { code, stderr } = await folder.touba(["mcp", "import", "--module", "s", "--url", remote.url, ...key]);
  assert.equal(code, 0, stderr);
  const [entry] = Object.keys(folder.json("s.manifest.json").bindings);
  const files = ["s.tb", "--manifest", "s.manifest.json", "--secrets", "secrets.json"];
  const { reason, printed } = await run(folder, [...files, "--entry", entry]);
  assert.equal(reason, "completed", printed);
  assert.deepEqual(remote.calls, [`Bearer ${SECRET}`]);
});

async function served(keys, rest) {
  const folder = gatewayFolder({ a: scripted("a", { forward: ["resources", "prompts"], ...keys }) }, {
    a: { tools: [pay, "other"], prompts: [{ name: "p" }] },
  }, rest);
  await folder.mustPin();
  return folder;
}

Deno.test("a server's rate limit counts its tools and its resources together, and no list", async () => {
  using folder = await served({ rate_limit: { calls: 3, per: "1h" } });
  await using touba = await folder.serve();
  await touba.client.listResources();
  await touba.client.readResource({ uri: "a://listed" });
  assert.ok(!(await touba.call("pay", { pay: "1" })).isError && !(await touba.call("other", {})).isError);
  assert.equal(codeOf(await touba.call("other", { again: true })), "ToolRateLimitExceeded");
  await assert.rejects(touba.client.getPrompt({ name: "p", arguments: { word: "w" } }), /ToolRateLimitExceeded/);
});

Deno.test("resources take the server's constraints, but none that names an argument of its tools", async () => {
  const input = { "method": { allowed_values: ["GET"] }, "params.uri": { pattern: "a://say/.*" } };
  using folder = await served({ payload_constraints: { input }, tools: { "*": READ, "(prompts)": false } });
  await using touba = await folder.serve();
  assert.equal((await touba.client.readResource({ uri: "a://say/hi" })).contents.length, 1);
  await assert.rejects(touba.client.readResource({ uri: "a://listed" }), /ToolPayloadConstraintViolation/);
  assert.equal(codeOf(await touba.call("pay", { pay: "1", method: "PUT" })), "ToolPayloadConstraintViolation");
  assert.equal(touba.client.getServerCapabilities().prompts, undefined);
});

Deno.test("reading a resource waits for the server's approval, unless its entry lifts that", async () => {
  const tools = { "(prompts)": { approval_policy: { unless: [{ "params.name": { allowed_values: ["p"] } }] } } };
  using folder = await served({ approval_policy: {}, tools });
  await using touba = await folder.serve({}, ["--approval-wait-ms", "100"]);
  await touba.client.listResources();
  await touba.client.complete({ ref: { type: "ref/prompt", name: "p" }, argument: { name: "word", value: "" } });
  await touba.client.getPrompt({ name: "p", arguments: { word: "w" } });
  await assert.rejects(touba.client.readResource({ uri: "a://listed" }), /approv/i);
});

Deno.test("an allow lifts only the targets that it names", async () => {
  const allow = [{ "To Whom": { allowed_values: ["ann"] } }, { "mail.to": { non_empty: true } }];
  const tools = { other: { trust: { targets: ["To Whom", "cc", "mail"], allow } } };
  using folder = gatewayFolder({ a: scripted("a", { tools }) }, { a: { tools: ["other"] } }, {
    untrusted_data: { action: "refuse" },
  });
  await folder.mustPin();
  await using touba = await folder.serve({}, ["--start-untrusted"]);
  assert.ok(!(await touba.call("other", { "To Whom": "ann", "body": "hello" })).isError);
  assert.ok(!(await touba.call("other", { mail: { to: "ann" } })).isError);
  assert.match((await touba.call("other", { "To Whom": "ann", "cc": "eve" })).text, /its argument "cc"$/m);
  assert.match((await touba.call("other", { mail: { to: "ann", bcc: "eve" } })).text, /its argument "mail"$/m);
});

function pinned(keys, tools = [pay]) {
  const bindings = { "tool:s/Pay": { handler: { kind: "mcp", server: "a", tool: "pay" } } };
  const servers = { a: scripted("a", { forward: ["resources"], ...keys }) };
  const manifest = parseManifest(
    JSON.stringify({ manifest_version: "touba-manifest-v1", servers, bindings }),
    MANIFEST,
  );
  return bindServers(manifest, new Map([["a", { capabilities: { resources: {} }, tools, prompts: [] }]]));
}

Deno.test("manifest diff knows a server's keys, and finds no change in a pinned manifest", () => {
  const directions = (before, after) => compareManifests(pinned(before), pinned(after)).map((each) => each.direction);
  const limit = { rate_limit: { calls: 1, per: "1h" } };
  assert.deepEqual(directions(limit, limit), []);
  assert.deepEqual(directions({}, { idle_ms: 5 }), ["neutral"]);
  assert.deepEqual(directions({ offered: false }, {}), ["wider"]);
  assert.deepEqual(directions({}, { handler: { args: [] } }), ["wider"]);
  assert.deepEqual(directions({ tools: {}, approval_policy: {} }, { tools: {} }), ["wider"]);
  assert.deepEqual(directions({ tools: { "(resources)": { approval_policy: {} } } }, { tools: {} }), ["wider"]);
  assert.deepEqual(directions({ tools: {} }, { tools: { "(resources)": false } }), ["narrower"]);
  assert.deepEqual(directions({ ...limit, tools: { pay: {} } }, { ...limit, tools: { pay: limit } }), ["wider"]);

  const ofPins = (tools) => diffPins(pinned({}), pinned({}, tools)).map((each) => each.direction);
  assert.deepEqual([[pay], [], [{ ...pay, description: "New" }]].map(ofPins), [[], ["narrower"], ["wider"]]);
});
