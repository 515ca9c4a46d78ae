import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { serveTeam, TOKENS } from "../gateway/team.ts";
import { FILES, gatewayFolder, READ, scripted } from "../mcp/gateway.ts";
import { edit, serve } from "../mcp/support.ts";
import { until } from "../support/touba.ts";

const JOURNAL = ".touba/state/runs.sqlite";
const LONG = "x".repeat(400_000);

async function usedGateway() {
  const tools = { look: READ, write: {}, pay: { approval_policy: {} } };
  const folder = gatewayFolder({ s: scripted("s", { tools }) }, { s: { tools: Object.keys(tools) } });
  await folder.mustPin();
  await using touba = await folder.serve({}, ["--approval-wait-ms", "0"]);
  for (const name of ["look", "pay"]) await touba.call(name, { note: "private" });
  for (let each = 0; each < 5; each++) await touba.call("write", { each, LONG });
  return folder;
}

const sizeOf = (folder) => Deno.statSync(folder.path(JOURNAL)).size;
const retain = (folder, retention) => edit(folder, "touba.manifest.json", (manifest) => manifest.retention = retention);

Deno.test("retention deletes what is old, and the journal shrinks", async () => {
  using folder = await usedGateway();
  assert.ok(sizeOf(folder) > 2_000_000);
  retain(folder, { values: "1s", events: "1d" });
  {
    await using touba = await folder.serve();
    await until(() => sizeOf(folder) < 500_000 || touba.stderr.includes("error"), "the journal has shrunk", 20_000);
    assert.doesNotMatch(touba.stderr, /error/);
  }
  const calls = await folder.audit("--values");
  assert.deepEqual([calls.length, calls.filter((call) => call.arguments).map(({ verdict }) => verdict)], [7, [
    "waiting",
  ]]);

  retain(folder, { events: "1s" });
  await using _touba = await folder.serve();
  await until(async () => (await folder.audit()).length === 1, "only the call that waits is left");
});

Deno.test("retention leaves the runs of another manifest, and a shorter one waits for an operator", async () => {
  using folder = await usedGateway();
  folder.write("other.json", { ...folder.json("touba.manifest.json"), retention: { values: "1s" } });
  const { stdout } = await folder.touba(["manifest", "diff", "touba.manifest.json", "other.json"]);
  assert.match(stdout, /wider.*deletes values after 1s/is);
  const before = await folder.runs();
  await using other = await serve(folder, ["--manifest", "other.json", ...FILES.slice(2)]);
  assert.ok(!(await other.call("write")).isError);
  await until(async () => (await folder.runs()).length <= before.length, "the other's own run is deleted");
  assert.deepEqual(await folder.runs(), before);
});

Deno.test("a journal that was made without auto_vacuum shrinks too, under the server that uses it", async () => {
  using folder = await usedGateway();
  const mode = (sql = "") => {
    using sqlite = new DatabaseSync(folder.path(JOURNAL), { timeout: 10_000 });
    sqlite.exec(sql);
    return sqlite.prepare("PRAGMA auto_vacuum").get().auto_vacuum;
  };
  assert.equal(mode("PRAGMA auto_vacuum = NONE; VACUUM"), 0);
  retain(folder, { values: "1s" });
  await using touba = await folder.serve();
  await until(() => sizeOf(folder) < 500_000, "the journal has shrunk", 20_000);
  assert.equal(mode(), 2);
  assert.ok(!(await touba.call("write")).isError);
  assert.equal((await folder.audit()).length, 8);
});

Deno.test("retention deletes what idle conversations left, and keeps the marks of an identity and of a busy one", async () => {
  const tools = { mail: READ, clock: { ...READ, trust: { result: "trusted" } }, pay: { approval_policy: {} } };
  using folder = gatewayFolder({ s: scripted("s", { tools }) }, { s: { tools: Object.keys(tools) } }, {
    untrusted_data: { action: "ask" },
  });
  await folder.mustPin();
  await using server = await serveTeam(folder, { ANA: { name: "ana" } });
  const call = async (name, conversation) => {
    const headers = { accept: "application/json", ...conversation && { "touba-conversation": conversation } };
    const body = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name } };
    return (await server.post("/mcp", body, { token: TOKENS.ANA, headers })).json.result;
  };
  const rows = (sql) => {
    using sqlite = new DatabaseSync(folder.path(JOURNAL), { timeout: 10_000 });
    return sqlite.prepare(sql).all().map((row) => Object.values(row)[0]);
  };
  const marked = () => rows("SELECT identity FROM marks ORDER BY 1");
  const runId = (await call("pay", "idle"))._meta["touba/run_id"];
  await folder.touba(["runs", "approve", runId, "--remember", "conversation"]);
  for (const conversation of ["busy", undefined, "idle"]) await call("mail", conversation);
  assert.deepEqual([marked().length, rows("SELECT conversation FROM remembered")], [3, ["header:idle"]]);
  const [since] = rows("SELECT since FROM marks WHERE identity = 'ana#header:busy'");

  async function applied(retention, isDone) {
    retain(folder, retention);
    server.child.kill("SIGHUP");
    await until(async () => (await call("clock", "busy"), isDone()), "retention has been applied", 30_000);
  }
  await applied({ values: "1s" }, () => rows("SELECT id FROM remembered").length === 0);
  assert.equal(marked().length, 3);
  await applied({ values: "1s", events: "5s" }, () => marked().length < 3);
  assert.deepEqual(marked(), ["ana", "ana#header:busy"]);
  assert.deepEqual(rows("SELECT since FROM marks WHERE identity = 'ana#header:busy'"), [since]);
});
