import assert from "node:assert/strict";
import { generateKeyPair, UnsecuredJWT } from "jose";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { dataOf, FILES, gatewayFolder, READ, scripted } from "../mcp/gateway.ts";
import { edit } from "../mcp/support.ts";
import { until } from "../support/touba.ts";
import { issuer, serveSignOn } from "./issuer.ts";
import { connect, serveTeam, TOKENS } from "./team.ts";

const ANA = "ana@example.com";
const tools = { look: READ, pay: { approval_policy: {} }, restart: { roles: ["ops"] } };

async function team() {
  const servers = { s: scripted("s", { tools }), t: scripted("t") };
  const folder = gatewayFolder(servers, { s: { tools: Object.keys(tools) }, t: { tools: ["other"] } });
  await folder.mustPin();
  return folder;
}

function isRunning(pid) {
  try {
    return Deno.kill(pid, "SIGCONT"), true;
  } catch {
    return false;
  }
}

Deno.test("a gateway with single sign-on", async (t) => {
  await using provider = await issuer();
  using folder = await team();
  await using server = await serveSignOn(folder, provider);
  const opsToken = () => provider.tokenOf("ops@example.com", { groups: ["staff", "ops", "unlisted"] });
  const statusWith = async (token) => (await server.ask("GET", "/runs", { token })).status;
  const events = async (after = 0) =>
    (await server.ask("GET", `/events?after=${after}&limit=500`, { token: await opsToken() })).json;

  await t.step("a client with no token is told where to sign in", async () => {
    const { status, headers } = await server.ask("POST", "/mcp", { token: null, body: {} });
    const [, address] = /resource_metadata="(.*)"/.exec(headers.get("www-authenticate"));
    const { resource, authorization_servers } = await (await fetch(address)).json();
    assert.deepEqual([status, resource, authorization_servers], [401, `${server.url}/mcp`, [provider.url]]);
  });

  await t.step("each bad token is refused, and is an event that says why", async () => {
    const rotatedOut = await provider.tokenOf(ANA);
    assert.equal(await statusWith(rotatedOut), 200);
    await provider.rotate();
    const underNewKey = await provider.tokenOf(ANA);
    assert.equal(await statusWith(underNewKey), 200);
    const now = Date.now() / 1000;
    const bad = [
      ["unknown_key", rotatedOut],
      ["expired", provider.tokenOf(ANA, { exp: now - 60 })],
      ["wrong_exp", provider.tokenOf(ANA, { exp: undefined })],
      ["wrong_nbf", provider.tokenOf(ANA, { nbf: now + 300 })],
      ["wrong_aud", provider.tokenOf(ANA, { aud: "another" })],
      ["wrong_iss", provider.tokenOf(ANA, { iss: "https://another.example" })],
      ["wrong_alg", new UnsecuredJWT({ iss: provider.url, aud: "touba", exp: now + 60, email: ANA }).encode()],
      ["wrong_alg", provider.tokenOf(ANA, {}, { alg: "HS256", signWith: new Uint8Array(32) })],
      ["wrong_signature", provider.tokenOf(ANA, {}, { signWith: (await generateKeyPair("ES256")).privateKey })],
      ["malformed", "a.b.c"],
      ["unknown_token", "guess"],
      ["no_name", provider.tokenOf(undefined)],
      ["no_name", provider.tokenOf("trigger:shop/Nightly")],
      ["unverified_email", provider.tokenOf(ANA, { email_verified: false })],
      ["no_group", provider.tokenOf(ANA, { groups: ["unlisted"] }), 403],
    ];
    assert.equal((await server.ask("GET", "/runs", { token: rotatedOut })).code, "SignOnFailed");
    const { next_after } = await events();
    for (const [why, token, status = 401] of bad) assert.equal(await statusWith(await token), status, why);
    assert.deepEqual(
      (await events(next_after)).events.map(({ kind, code }) => `${kind} ${code}`),
      bad.map(([why]) => `sign_in_failed ${why}`),
    );
  });

  await t.step("groups give roles and rights, and each server is also offered alone", async () => {
    const token = await provider.tokenOf(ANA);
    await using ana = await connect(server, token);
    await using ops = await connect(server, await opsToken());
    assert.deepEqual([await ana.names(), await ops.names()], [["look", "pay", "other"], [
      ...Object.keys(tools),
      "other",
    ]]);
    for (const path of ["/metrics", "/events"]) assert.equal((await server.ask("GET", path, { token })).status, 403);
    const alone = new Client({ name: "test", version: "1" });
    const requestInit = { headers: { authorization: `Bearer ${token}` } };
    await alone.connect(new StreamableHTTPClientTransport(new URL(`${server.url}/mcp/t`), { requestInit }));
    assert.deepEqual((await alone.listTools()).tools.map(({ name }) => name), ["other"]);
    await assert.rejects(alone.callTool({ name: "look" }), /EntryNotFound/);
    assert.ok(!(await alone.callTool({ name: "other" })).isError);
    await alone.close();
    const list = { jsonrpc: "2.0", id: 1, method: "tools/list" };
    assert.equal((await server.post("/mcp/t/", list, { token })).json.result.tools.length, 1);
    assert.equal((await server.ask("POST", "/mcp/none", { token, body: {} })).code, "RouteNotFound");
  });

  await t.step("metrics count what the audit holds, and events hold no argument", async () => {
    await using ana = await connect(server, await provider.tokenOf(ANA));
    for (const note of ["private", "private too"]) await ana.call("look", { note });
    await assert.rejects(ana.call('made "up"'));
    const token = await opsToken();
    const scrape = async () => await (await server.fetch("GET", "/metrics", { token })).text();
    await until(async () => /_count\{tool="tool:mcp.s\/look"\} 2\n/.test(await scrape()), "both calls are counted");
    const metrics = await scrape();
    assert.match(metrics, /^touba_calls_total\{tool="tool:mcp.s\/look",verdict="allowed",code=""\} 2$/m);
    assert.match(metrics, /^touba_calls_total\{tool="unknown",verdict="refused",code="EntryNotFound"\} [12]$/m);
    assert.match(metrics, /^touba_call_duration_seconds_bucket\{tool="tool:mcp.s\/look",le="\+Inf"\} 2$/m);
    assert.match(metrics, /^touba_sign_in_failures_total [1-9]/m);
    assert.doesNotMatch(JSON.stringify(await events()), /private/);
  });

  await t.step(
    "someone who is removed loses their session, process and waiting call, and nobody else does",
    async () => {
      await using ana = await connect(server, await provider.tokenOf(ANA));
      await using bo = await connect(server, await provider.tokenOf("bo@example.com"));
      const pids = [];
      for (const each of [ana, bo]) {
        pids.push(dataOf(await each.call("look")).pid);
        await each.call("pay", { pay: "rent" });
      }
      // The same edit lets others in, which waits for an operator. The removal does not.
      edit(
        folder,
        "identities.json",
        ({ oidc }) => Object.assign(oidc, { removed: [" Ana@example.com"] }).groups.guests = {},
      );
      const waiting = async () => (await folder.runs()).filter(({ phase }) => phase !== "done");
      await until(async () => !isRunning(pids[0]) && (await waiting()).length === 1, "all that was ana's has ended");
      await assert.rejects(ana.call("look"));
      assert.deepEqual([(await waiting())[0].initiator, dataOf(await bo.call("look")).pid], [
        "bo@example.com",
        pids[1],
      ]);
      assert.equal(await statusWith(await provider.tokenOf("cy@example.com", { groups: ["guests"] })), 403);
    },
  );
});

Deno.test("a provider that is down is no reason to sign in again", async () => {
  await using provider = await issuer();
  using folder = await team();
  await using server = await serveSignOn(folder, provider);
  const token = await provider.tokenOf(ANA);
  await provider[Symbol.asyncDispose]();
  const { status, code } = await server.ask("GET", "/runs", { token });
  assert.deepEqual([status, code], [503, "SignOnUnavailable"]);
});

Deno.test("a token that is revoked ends its waiting call, and one that is unset for a while does not", async () => {
  using folder = await team();
  await using server = await serveTeam(folder, { ANA: { name: "ana" }, BO: { name: "bo" } });
  for (const token of [TOKENS.ANA, TOKENS.BO]) {
    await using each = await connect(server, token);
    await each.call("pay");
  }
  edit(folder, "secrets.json", ({ secrets }) => [secrets.ANA.status, secrets.BO.name] = ["revoked", "UNSET"]);
  const waiting = async () => (await folder.runs()).filter(({ phase }) => phase !== "done").map((run) => run.initiator);
  await until(async () => !(await waiting()).includes("ana"), "ana's call is cancelled");
  assert.deepEqual(await waiting(), ["bo"]);
});

Deno.test("keys without an id are followed at once, and a flood of forgeries is bounded at the provider and in the audit", async () => {
  await using provider = await issuer({ namesKeys: false });
  using folder = await team();
  await using server = await serveSignOn(folder, provider);
  const statusWith = async (token) => (await server.ask("GET", "/runs", { token: await token })).status;
  const first = await provider.tokenOf(ANA, { groups: "ops", aud: ["another", "touba"] });
  assert.equal(await statusWith(first), 200);
  await provider.rotate({ keepsOld: true });
  assert.deepEqual([await statusWith(provider.tokenOf(ANA)), await statusWith(first)], [200, 200]);

  const forged = await provider.tokenOf(ANA, {}, { signWith: (await generateKeyPair("ES256")).privateKey });
  const started = Date.now();
  for (let each = 0; each < 200; each++) assert.equal(await statusWith(forged), 401);
  const seconds = (Date.now() - started) / 1000;
  assert.ok(provider.counts.fetches <= 9 + seconds, `${provider.counts.fetches} fetches`);
  assert.match(JSON.stringify((await server.ask("GET", "/events?limit=0", { token: first })).json), /next_after/);
  const { events } = (await server.ask("GET", "/events?limit=500", { token: first })).json;
  const perMinute = Object.values(Object.groupBy(events, ({ time }) => time.slice(0, 16))).map(({ length }) => length);
  assert.ok(events.length >= 60 && Math.max(...perMinute) <= 61, String(perMinute));
});

Deno.test("a dry run judges the servers that --server names", async () => {
  using folder = await team();
  await using server = await serveTeam(folder, { ANA: { name: "ana" } });
  await using ana = await connect(server, TOKENS.ANA);
  const { runId } = await ana.call("pay");
  async function dryRun(...flags) {
    const { code, stdout, stderr } = await folder.touba(["serve", ...FILES, "--dry-run", ...flags]);
    return [code, ...(stdout + stderr).match(/(?<=^ {2})[\da-f-]{36}$|(?<=because |error\[)\w+/gm) ?? []];
  }
  assert.deepEqual([await dryRun(), await dryRun("--server", "s")], [[0], [0]]);
  assert.deepEqual(await dryRun("--server", "t"), [1, runId, "EntryNotFound"]);
  assert.deepEqual(await dryRun("--server", "none"), [1, "McpServerNotFound"]);
});

Deno.test("a removal applies though another token or the console's secret has gone bad, and so does removing oidc", async () => {
  await using provider = await issuer();
  using folder = await team();
  const entry = (name) => ({ source: "env", name });
  edit(folder, "secrets.json", ({ secrets }) => Object.assign(secrets, { BO: entry("BO"), CY: entry("CY") }));
  await using server = await serveSignOn(folder, provider, { env: TOKENS, client_id: "console", client_secret: "CY" });
  const statusWith = async (token) => (await server.ask("GET", "/runs", { token: await token })).status;
  edit(folder, "identities.json", (file) => file.identities = { BO: { name: "monitor" } });
  server.child.kill("SIGHUP");
  await until(async () => await statusWith(TOKENS.BO) === 200, "the monitor is let in");

  edit(folder, "secrets.json", ({ secrets }) => [secrets.BO.name, secrets.CY.status] = ["UNSET", "revoked"]);
  edit(folder, "identities.json", ({ oidc }) => oidc.removed = [ANA]);
  await until(async () => await statusWith(provider.tokenOf(ANA)) === 403, "ana is removed");
  assert.deepEqual([await statusWith(provider.tokenOf("dee")), await statusWith(TOKENS.BO)], [200, 401]);
  edit(folder, "identities.json", (file) => delete file.oidc);
  await until(async () => await statusWith(provider.tokenOf("dee")) === 401, "nobody signs on");
});

Deno.test("a call that outlives its token is answered with an error, and its repeat gets the result", async () => {
  await using provider = await issuer();
  const servers = { s: scripted("s", { tools: { write: {} } }) };
  using folder = gatewayFolder(servers, { s: { tools: ["write"] } });
  await folder.mustPin();
  await using server = await serveSignOn(folder, provider);
  await using fresh = await connect(server, await provider.tokenOf(ANA));
  // Clocks may differ by 30 seconds, so this token has four left.
  const token = await provider.tokenOf(ANA, { exp: Date.now() / 1000 - 26 });
  await using ana = await connect(server, token);
  const args = { pay: "rent", until: "go" };
  const answer = ana.call("write", args, { timeout: 20_000 }).catch(({ message }) => message);
  await until(async () => (await server.ask("GET", "/runs", { token })).status === 401, "the token has expired");
  folder.write("go", "");
  assert.match(await answer, /the token stopped being valid/);
  assert.ok(!(await fresh.call("write", args)).isError);
  assert.equal(folder.lines("ledger").length, 1);
});
