import assert from "node:assert/strict";
import { currentCaller } from "../../src/host/identities.ts";
import { openSecrets } from "../../src/platform/secrets/open_secrets.ts";
import { callOf, codeOf, converse, dataOf, gatewayFolder, openTool, READ, scripted } from "../mcp/gateway.ts";
import { edit, SECRET } from "../mcp/support.ts";
import { Folder, until } from "../support/touba.ts";
import { connect, serveTeam, TOKENS } from "./team.ts";

const AT_ONCE = ["--approval-wait-ms", "0"];

async function gateway(tools, keys = {}, rest = {}) {
  const inputSchema = { type: "object", properties: { id: { type: "integer" } }, additionalProperties: true };
  const listed = Object.keys(tools).map((name) => openTool(name, { inputSchema }));
  const folder = gatewayFolder({ s: scripted("s", { tools, ...keys }) }, { s: { tools: listed } }, rest);
  await folder.mustPin();
  return folder;
}

/** Every byte of the journal's files. */
const journalOf = (folder) => folder.files(".touba/state").map((file) => folder.read(file)).join();

Deno.test("a rule, an approver, the journal and the server see the same digits of a 64-bit id", async () => {
  const rule = (words) => ({ ...READ, payload_constraints: { input: { id: words } } });
  using folder = await gateway({
    one: rule({ allowed_values: [1] }),
    upTo: rule({ max: 2 }),
    pay: { approval_policy: {} },
  });
  // Both round to the same double.
  const [id, twin] = ["1234567890123456701", "1234567890123456702"];
  folder.write(
    "touba.manifest.json",
    folder.read("touba.manifest.json").replace(/ 1\n/, ` ${id}\n`).replace(": 2", `: ${id}`),
  );
  const call = (number, name, digits) =>
    JSON.stringify({ jsonrpc: "2.0", ...callOf(number, name, { id: 0 }) }).replace('{"id":0}', `{"id":${digits}}`);
  const textOf = ({ result }) => result.content[0].text;

  const calls = [["one", id], ["one", twin], ["upTo", id], ["upTo", twin], ["pay", id], ["pay", twin], [
    "one",
    `{"rawJSON":"${id}"}`,
  ]];
  const { answerTo } = await converse(folder, calls.map(([name, digits], index) => call(index + 1, name, digits)));
  for (const allowed of [1, 3]) assert.ok(textOf(answerTo(allowed)).includes(id));
  for (const refused of [2, 4]) assert.match(textOf(answerTo(refused)), /^ToolPayloadConstraintViolation/);
  assert.match(textOf(answerTo(7)), /^EntryInputSchemaInvalid/);

  const [runId, twinRunId] = [5, 6].map((number) => answerTo(number).result._meta["touba/run_id"]);
  assert.notEqual(runId, twinRunId);
  for (const flags of [[], ["--values"], ["--output", "json"]]) {
    assert.ok((await folder.touba(["runs", "show", runId, ...flags])).stdout.includes(id), flags.join());
  }
  assert.equal((await folder.touba(["audit", "--values"])).stdout.split(id).length, 5);
  await folder.touba(["runs", "approve", runId]);
  assert.ok(textOf((await converse(folder, [call(1, "pay", id)])).answerTo(1)).includes(id));
});

Deno.test("what a client sends beside the arguments is scanned like them, and never reaches the journal", async () => {
  using folder = await gateway({ look: READ, pay: {} }, { forward: ["elicitation"] });
  const { answerTo } = await converse(folder, [
    callOf(1, "look", {}, { note: SECRET }),
    callOf(2, "pay", { pay: "a" }, { [SECRET]: 1 }),
    callOf(3, "pay", { pay: "b" }, { progressToken: SECRET }),
    callOf(4, "look", {}, { note: "plain" }),
  ]);
  for (const id of [1, 2, 3]) assert.match(answerTo(id).result.content[0].text, /^SecretValueInToolArguments: .*_meta/);
  assert.match(answerTo(4).result.content[0].text, /note.*plain/);
  assert.deepEqual([folder.lines("ledger"), journalOf(folder).includes(SECRET)], [[], false]);

  await using touba = await folder.serve({ onForm: () => ({ action: "accept", content: { key: SECRET } }) });
  const params = { message: "Key?", requestedSchema: { type: "object", properties: { key: { type: "string" } } } };
  assert.match(
    dataOf(await touba.call("look", { ask: { method: "elicitation/create", params } })).message,
    /withheld the client's answer/,
  );
});

Deno.test("a read's result is not kept, and one that waits for approval is made when its client is there", async () => {
  using folder = await gateway({ look: READ, guarded: { ...READ, approval_policy: {} }, change: {} });
  await using touba = await folder.serve({}, AT_ONCE);
  await touba.call("change", {
    set: ["patient", "4711"].join("-"),
    result: { content: [] },
    raw: '{"content":[{"type":"text","text":""}]}',
  });
  assert.equal(dataOf(await touba.call("look")).state, "patient-4711");

  const { runId } = await touba.call("guarded");
  await folder.touba(["runs", "approve", runId]);
  await touba.call("look", { set: "changed since" });
  const collected = await touba.call("guarded");
  assert.deepEqual([dataOf(collected).state, collected._meta?.["touba/replayed"]], ["changed since", undefined]);
  const shown = async () =>
    JSON.parse((await folder.touba(["runs", "show", runId, "--values", "--output", "json"])).stdout);
  await until(async () => (await shown()).result === null, "the result is erased");
  assert.doesNotMatch(JSON.stringify(await shown()), /changed since/);
  assert.deepEqual((await folder.runs()).map(({ entry_ref }) => entry_ref), [
    "tool:mcp.s/guarded",
    "tool:mcp.s/change",
  ]);
  assert.equal(codeOf(await touba.call("guarded")), "human_approval_pending");
});

Deno.test("a resource that needs approval is waited for", async () => {
  using folder = await gateway({ look: READ }, { forward: ["resources"], approval_policy: {} });
  await using touba = await folder.serve({ onForm: () => ({ action: "accept", content: { approve: true } }) });
  assert.equal((await touba.client.readResource({ uri: "s://listed" })).contents[0].text, "s has s://listed");
  assert.deepEqual((await folder.audit()).map(({ verdict }) => verdict), ["allowed"]);
});

Deno.test("a caller whose token is revoked or deleted is withdrawn, and one whose variable this shell lacks is not", () => {
  const secrets = {
    REVOKED: { source: "env", name: "PATH", status: "revoked" },
    DELETED: { source: "touba_store", path: "store.json", name: "DELETED" },
    ELSEWHERE: { source: "env", name: "SET_ONLY_FOR_THE_SERVER" },
  };
  using folder = new Folder({ "secrets.json": { secrets_version: "touba-secrets-v1", secrets } });
  const stands = (credential) => currentCaller({ credential }, openSecrets(folder.path("secrets.json"))) !== undefined;
  assert.deepEqual(Object.keys(secrets).map(stands), [false, false, true]);
});

Deno.test("the gate knows who calls, on every front end", async (t) => {
  const tools = { mail: READ, pay: { approval_policy: {} }, wire: { approval_policy: {}, roles: ["finance"] } };
  const handler = { kind: "mcp", server: "s", tool: "send" };
  using folder = await gateway({ ...tools, send: {} }, {}, {
    untrusted_data: { action: "refuse" },
    bindings: { "tool:m/Send": { handler } },
  });
  folder.write(
    "m.tb",
    "module m\ntool Send\n    requires secret_read\n    secrets API_KEY\n    takes pay as Text\n    gives Text\n",
  );
  const identities = { ANA: { name: "ana", roles: ["finance"] }, BO: { name: "bo" }, CY: { name: "cy" } };
  await using server = await serveTeam(folder, identities, ["m.tb", "--expose", "Send"]);
  async function reasonOnceApproved({ runId }) {
    await folder.touba(["runs", "approve", runId]);
    await until(async () => (await server.get(`/runs/${runId}`)).phase === "done", "the run has ended");
    return (await server.get(`/runs/${runId}`)).reason;
  }

  await t.step("a call that is approved after its caller lost the right to start is refused", async () => {
    await using bo = await connect(server, TOKENS.BO);
    const waiting = await bo.call("pay", { pay: "a" });
    edit(folder, "identities.json", ({ identities }) => identities.BO.may = ["read"]);
    assert.equal(await reasonOnceApproved(waiting), "CallerWithdrawn");
  });

  await t.step("so is one whose caller has lost the tool's role", async () => {
    await using ana = await connect(server, TOKENS.ANA);
    const waiting = await ana.call("wire", { pay: "b" });
    edit(folder, "identities.json", ({ identities }) => identities.ANA.roles = []);
    assert.equal(await reasonOnceApproved(waiting), "CallerRoleRequired");
    assert.deepEqual(folder.lines("ledger"), []);
  });

  await t.step("a mark holds for POST /runs and for the command line", async () => {
    const body = { entry: "Send", inputs: { pay: "c" } };
    const post = async (token) => (await server.ask("POST", "/runs?wait=true", { body, token })).json.reason;
    const flags = [
      "--manifest",
      "touba.manifest.json",
      "--secrets",
      "secrets.json",
      "--inputs-json",
      '{"pay":"d"}',
      "--output",
      "json",
    ];
    const run = async (...more) => JSON.parse((await folder.touba(["run", "m.tb", ...flags, ...more])).stdout).reason;
    assert.equal(await post(TOKENS.CY), "completed");
    await using cy = await connect(server, TOKENS.CY);
    await cy.call("mail");
    assert.deepEqual([await post(TOKENS.CY), await run("--as", "cy")], [
      "UntrustedDataReachesTool",
      "UntrustedDataReachesTool",
    ]);
    assert.deepEqual([await post(TOKENS.ANA), await run()], ["completed", "completed"]);
  });
});
