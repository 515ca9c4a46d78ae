import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { blankResult } from "../../src/core/runtime/result.ts";
import { within } from "../../src/core/runtime/within.ts";
import { RunService } from "../../src/host/run_service.ts";
import { fileError } from "../../src/platform/files/file_error.ts";
import { RunStore } from "../../src/platform/journal/run_store.ts";
import { gatewayFolder, scripted } from "../mcp/gateway.ts";
import { SECRET } from "../mcp/support.ts";
import { Folder, until } from "../support/touba.ts";

const JOURNAL = ".touba/state/runs.sqlite";

const spoolsIn = (folder) => folder.files().filter((file) => file.includes("-spool-"));
const idsIn = (store) => store.list({ limit: 10 }).map(({ run_id }) => run_id).reverse();

function done(run_id, result = null) {
  const about = { run_id, air_digest: "d", entry_ref: "tool:mcp.s/read" };
  const run = { ...about, setup: {}, spec: null, service: "desk" };
  return { run, result: { ...blankResult(about, []), status: "success", reason: "completed", result } };
}

function spool(store, runId, value?) {
  const { run, result } = done(runId, value);
  return store.spool.add(run, result);
}

const lineOf = (runId, version = "touba-spool-v1") => `\n${JSON.stringify({ version, ...done(runId) })}`;

Deno.test("a read that was answered is in the audit, though the gateway was killed before it could commit", async () => {
  using folder = gatewayFolder({ s: scripted("s") }, { s: { tools: ["read"] } });
  await folder.mustPin();
  await using touba = await folder.serve();
  await touba.call("read", {});
  const blocker = new DatabaseSync(folder.path(JOURNAL), { timeout: 60_000 });
  let calls = 1;
  // A call that a busy machine makes slow is not spooled, and waits for the lock.
  await until(async () => {
    blocker.exec("BEGIN IMMEDIATE");
    const answer = touba.call("read", { set: ++calls });
    if (await within(500, answer)) return true;
    blocker.exec("ROLLBACK");
    await answer;
  }, "a read was answered while the journal was locked");
  const [file] = spoolsIn(folder);
  assert.equal(Deno.statSync(folder.path(file)).mode & 0o777, 0o600);

  const closed = new Promise((resolve) => touba.client.onclose = resolve);
  Deno.kill(touba.client.transport.pid, "SIGKILL");
  await closed;
  assert.ok(blocker.prepare("SELECT count(*) AS count FROM runs").get().count < calls);
  blocker.close();
  const { stdout } = await folder.touba(["audit", "--values", "--output", "jsonl"]);
  const rows = stdout.trim().split("\n").map((line) => JSON.parse(line));
  assert.deepEqual(rows.map(({ verdict }) => verdict), Array(calls).fill("allowed"));
  assert.ok(rows.some((row) => row.arguments.set === calls));
  assert.deepEqual(spoolsIn(folder), []);
});

Deno.test("a read whose arguments hold a secret leaves it in no file", async () => {
  using folder = gatewayFolder({ s: scripted("s") }, { s: { tools: ["read"] } });
  await folder.mustPin();
  await using touba = await folder.serve();
  assert.match((await touba.call("read", { set: SECRET })).text, /^SecretValueInToolArguments/);
  assert.equal((await folder.runs()).length, 1);
  assert.deepEqual(folder.files().filter((file) => folder.read(file).includes(SECRET)), ["keys.env"]);
});

Deno.test("a write that comes while the secrets cannot be read is refused, and leaves no run without inputs", async () => {
  using folder = gatewayFolder({ s: scripted("s", { tools: { write: {} } }) }, { s: { tools: ["write"] } });
  await folder.mustPin();
  const [manifest, secrets, state] = ["touba.manifest.json", "secrets.json", JOURNAL].map((file) => folder.path(file));
  const service = await RunService.open({ manifest, secrets, state });
  service.host.secrets.current = () => {
    throw fileError({ code: "EIO" }, "read", secrets);
  };
  const request = { entry: service.host.program.callable("tool:mcp.s/write"), isServed: true, callDigest: "d" };
  const code = await service.start(request).then(({ phase }) => phase, (error) => error.code);
  const stored = idsIn(service.store).map((id) => service.store.get(id).spec);
  await service.close();
  assert.deepEqual([code, stored], ["FileUnreadable", []]);
});

Deno.test("spooled runs are committed by themselves, in their scope, and then leave the file", async () => {
  using folder = new Folder();
  const store = new RunStore(folder.path(JOURNAL));
  assert.deepEqual([spool(store, "a"), spool(store, "b"), idsIn(store)], [true, true, []]);
  await until(() => folder.read(spoolsIn(folder)[0]) === "", "the spool was emptied");
  assert.deepEqual(idsIn(store), ["a", "b"]);
  assert.equal(store.list({ scope: { service: "desk" }, limit: 10 }).length, 2);
  await store.close();
});

Deno.test("a spooled run keeps its place before a later one, and closing commits the rest", async () => {
  using folder = new Folder();
  const store = new RunStore(folder.path(JOURNAL));
  spool(store, "a");
  await store.database.transaction("machine", () => store.create(done("b").run));
  spool(store, "c");
  await store.close();
  assert.deepEqual(spoolsIn(folder), []);
  const reopened = new RunStore(folder.path(JOURNAL));
  assert.deepEqual(idsIn(reopened), ["a", "b", "c"]);
  await reopened.close();
});

Deno.test("a living process's spool is left to it", async () => {
  using folder = new Folder();
  const store = new RunStore(folder.path(JOURNAL));
  spool(store, "a");
  const other = new RunStore(folder.path(JOURNAL));
  assert.deepEqual([idsIn(other), spoolsIn(folder).length], [[], 1]);
  await Promise.all([store.close(), other.close()]);
});

Deno.test("recovery passes over a line that was cut short, and a run that was committed already", async () => {
  using folder = new Folder();
  const store = new RunStore(folder.path(JOURNAL));
  spool(store, "a");
  await store.close();
  folder.write(`${JOURNAL}-spool-dead`, lineOf("a") + lineOf("cut").slice(0, 90) + lineOf("b"));
  const reopened = new RunStore(folder.path(JOURNAL));
  assert.deepEqual([idsIn(reopened), spoolsIn(folder)], [["a", "b"], []]);
  await reopened.close();
});

Deno.test("a newer Touba's spool is refused, and kept", () => {
  using folder = new Folder({ [`${JOURNAL}-spool-dead`]: lineOf("a", "touba-spool-v2") });
  assert.throws(() => new RunStore(folder.path(JOURNAL)), { code: "UnsupportedJournalVersion" });
  assert.equal(spoolsIn(folder).length, 1);
});

Deno.test("nothing more is spooled while the journal is far behind or failing, and nothing is lost", async () => {
  using folder = new Folder();
  const store = new RunStore(folder.path(JOURNAL));
  assert.deepEqual([spool(store, "large", "x".repeat(2 ** 20)), spool(store, "refused")], [true, false]);
  await store.database.write("process", "SELECT 1");

  store.database.run("ALTER TABLE served_runs RENAME TO away");
  assert.ok(spool(store, "kept"));
  await store.database.write("process", "SELECT 1");
  assert.equal(spool(store, "refused"), false);
  await store.close();
  const sqlite = new DatabaseSync(folder.path(JOURNAL));
  sqlite.exec("ALTER TABLE away RENAME TO served_runs");
  sqlite.close();
  const reopened = new RunStore(folder.path(JOURNAL));
  assert.deepEqual(idsIn(reopened), ["large", "kept"]);
  await reopened.close();
});

Deno.test("a spool whose commit failed is committed once the journal is well, with no further call", async () => {
  using folder = new Folder();
  const store = new RunStore(folder.path(JOURNAL));
  store.database.run("ALTER TABLE served_runs RENAME TO away");
  spool(store, "a");
  await store.database.write("process", "ALTER TABLE away RENAME TO served_runs");
  assert.deepEqual(idsIn(store), []);
  await until(() => spool(store, "b"), "the spool takes runs again", 10_000);
  assert.deepEqual(idsIn(store), ["a"]);
  await store.close();
});
