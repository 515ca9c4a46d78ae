import assert from "node:assert/strict";
import { connect, serveTeam, TOKENS } from "./team.ts";
import { until } from "../support/touba.ts";
import { codeOf, dataOf, gatewayFolder, READ, scripted } from "../mcp/gateway.ts";
const IDENTITIES = {
  ANA: { name: "ana", roles: ["finance"] },
  BO: { name: "bo", may: ["start"] },
  CY: { name: "cy", may: ["read"] },
};

Deno.test("/mcp serves each identity its own tools, process and results", async (t) => {
  const tools = { look: READ, refund: { ...READ, roles: ["finance"] }, pay: { approval_policy: {} }, plain: {} };
  using folder = gatewayFolder({ s: scripted("s", { tools, forward: ["logging"] }) }, {
    s: { tools: Object.keys(tools) },
  });
  await folder.mustPin();
  await using server = await serveTeam(folder, IDENTITIES);
  const yes = () => ({ action: "accept", content: { approve: true } });
  await using ana = await connect(server, TOKENS.ANA);
  await using bo = await connect(server, TOKENS.BO, { mode: { pin: "2026-07-28" }, onForm: yes });

  await t.step("roles limit who sees a tool, and no two identities share a process", async () => {
    assert.deepEqual([await ana.names(), await bo.names()], [Object.keys(tools), ["look", "pay", "plain"]]);
    await assert.rejects(bo.call("refund"), /EntryNotFound/);
    await ana.call("look", { set: "ana's" });
    assert.equal(dataOf(await bo.call("look")).state, null);
    await using again = await connect(server, TOKENS.ANA);
    assert.equal(dataOf(await again.call("look")).state, "ana's");
  });

  await t.step("a pending result is its caller's alone, and a form approves only for one who may decide", async () => {
    const [anas, bos] = [await ana.call("pay", { pay: "a" }), await bo.call("pay", { pay: "a" })];
    assert.deepEqual([codeOf(anas), codeOf(bos), anas.runId === bos.runId], [
      "human_approval_pending",
      "human_approval_pending",
      false,
    ]);
    await folder.touba(["runs", "approve", anas.runId]);
    await until(() => folder.lines("ledger").length === 1, "the server has made the call");
    assert.equal((await bo.call("pay", { pay: "a" })).runId, bos.runId);
    assert.equal(dataOf(await ana.call("pay", { pay: "a" })).state, "ana's");
    assert.equal(folder.lines("ledger").length, 1);
  });

  await t.step("progress and logs come on the call's own stream, and changes on the session's", async () => {
    const told = [];
    for (const method of ["message", "tools/list_changed"]) {
      ana.client.setNotificationHandler(`notifications/${method}`, () => told.push(method));
    }
    const notify = [{ method: "notifications/message", params: { level: "info", data: 1 } }, {
      method: "notifications/tools/list_changed",
    }];
    const onprogress = ({ message }) => message && told.push("progress");
    const looking = ana.call("look", { notify, progress: [{ progress: 1, message: "a" }], until: "told" }, {
      onprogress,
    });
    await until(() => told.length === 3, "all three have come");
    folder.write("told", "");
    await looking;
    assert.deepEqual(told.sort(), ["message", "progress", "tools/list_changed"]);
  });

  await t.step("a client that leaves in the middle of a write gets its result when it comes back", async () => {
    const leave = new AbortController();
    const args = { pay: "b", until: "left" };
    const body = JSON.stringify({
      jsonrpc: "2.0",
      id: 1,
      method: "tools/call",
      params: { name: "plain", arguments: args },
    });
    const headers = {
      authorization: `Bearer ${TOKENS.ANA}`,
      "mcp-session-id": ana.transport.sessionId,
      "content-type": "application/json",
    };
    await fetch(`${server.url}/mcp`, { method: "POST", body, headers, signal: leave.signal });
    leave.abort();
    await until(async () => (await folder.runs())[0].status === "running", "the call is under way");
    folder.write("left", "");
    await until(async () => (await folder.runs())[0].status === "success", "the call has ended");
    assert.equal((await ana.call("plain", args)).isError, undefined);
    assert.equal(folder.lines("ledger").length, 2);
  });

  await t.step("a request needs a token, the right to start, its own session, and Touba's own origin", async () => {
    const body = { jsonrpc: "2.0", id: 1, method: "tools/list" };
    const statusOf = async (ask) => (await server.ask("POST", "/mcp", { body, token: TOKENS.BO, ...ask })).status;
    assert.equal(await statusOf({}), 200);
    assert.equal(await statusOf({ token: null }), 401);
    assert.equal(await statusOf({ token: TOKENS.CY }), 403);
    assert.equal(await statusOf({ headers: { origin: "https://evil.example" } }), 403);
    assert.equal(await statusOf({ headers: { "mcp-session-id": ana.transport.sessionId } }), 404);
    assert.equal(await statusOf({ headers: { "mcp-protocol-version": "1999-01-01" } }), 400);
    assert.equal(await statusOf({ body: "{" }), 400);
    assert.equal(codeOf(await ana.call("look", { note: TOKENS.ANA })), "SecretValueInToolArguments");
  });

  assert.equal((await server.stop("SIGTERM")).code, 0, server.log);
});

Deno.test("a server's error is a value, which read_all alone does not show", async () => {
  using folder = gatewayFolder({ s: scripted("s", { tools: { pay: {} } }) }, { s: { tools: ["pay"] } });
  await folder.mustPin();
  await using server = await serveTeam(folder, {
    ANA: { name: "ana" },
    BO: { name: "bo", may: ["read_all"] },
    CY: { name: "cy", may: ["read_all", "read_values"] },
  });
  await using ana = await connect(server, TOKENS.ANA);
  const result = { isError: true, content: [{ type: "text", text: "account FR76 is frozen" }] };
  await ana.call("pay", { result });
  const [{ run_id }] = await folder.runs();
  const seenBy = async (token) => await (await server.fetch("GET", `/runs/${run_id}`, { token })).text();
  assert.match(await seenBy(TOKENS.CY), /FR76/);
  const blanked = await seenBy(TOKENS.BO);
  assert.equal(JSON.parse(blanked).reason, "ToolHandlerReportedError");
  assert.doesNotMatch(blanked, /FR76/);
});
