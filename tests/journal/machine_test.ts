/** The journal when the machine misbehaves, or someone else has it. */
import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { selectExposed } from "../../src/core/runtime/entry.ts";
import { ToubaError } from "../../src/core/errors/touba_error.ts";
import { Intake } from "../../src/host/scheduler/intake.ts";
import { runOnce } from "../../src/host/run_once.ts";
import { RunService } from "../../src/host/run_service.ts";
import { optionsOf } from "../../src/host/stored_setup.ts";
import { Database } from "../../src/platform/journal/database.ts";
import { RunStore } from "../../src/platform/journal/run_store.ts";
import { assertResult, BoundProgram, WRITE } from "../support/bound_program.ts";
import { Folder, until } from "../support/touba.ts";

const JOURNAL = ".touba/state/runs.sqlite";
const PAY = "tool Pay\n    gives Text\n";
const ASKS = `${PAY}skill Main
    takes cents as Int
    gives Text
    uses Pay
    do
        Pay
            into paid
        human.approve
            with context as cents
            into verdict
        give paid
`;
const PAID = { kind: "answered", response: { ok: true, value: "paid" } };

/** A server's runs in this process, with `dispatch` behind the gate in place of a handler. */
async function serving(dispatch) {
  const program = new BoundProgram(PAY, { Pay: { answer: "", ...WRITE } });
  const reservation = { dispatch: async (call) => await dispatch(call), release() {} };
  const service = await RunService.open({
    program: program.path("t.tb"),
    manifest: program.path("m.json"),
    state: program.path(JOURNAL),
    wrapHandlers: () => ({ admit: () => [], reserve: () => reservation }),
  });
  const entry = selectExposed(service.host.program, "Pay");
  const intake = new Intake(service, [entry.ref], { concurrency: 64, queue: 0, budgets: {}, log() {} });
  const { runs } = intake;
  const start = async () => (await intake.start({ entry })).runId;
  return {
    program,
    runs,
    start,
    database: service.store.database,
    async ended(runId: string) {
      await runs.settled(runId);
      return runs.get(runId);
    },
    async [Symbol.asyncDispose]() {
      await runs.drain(0, Promise.resolve());
      await service.close();
      program[Symbol.dispose]();
    },
  };
}

/** Notes of each commit how SQLite was set to sync it, and the keys of the records that it held. */
function watchCommits(database: Database) {
  const commits = [];
  const run = database.run.bind(database);
  let keys = [];
  let isInTransaction = false;
  database.run = (sql, ...values) => {
    if (sql.startsWith("INSERT INTO records")) keys.push(values[1]);
    if (/^(BEGIN IMMEDIATE|COMMIT|ROLLBACK)$/.test(sql)) isInTransaction = sql === "BEGIN IMMEDIATE";
    // Outside a transaction, SQLite commits each statement by itself.
    if (!isInTransaction && sql !== "ROLLBACK") {
      commits.push({ keys, ...database.get("PRAGMA synchronous"), ...database.get("PRAGMA fullfsync") });
      keys = [];
    }
    return run(sql, ...values);
  };
  return commits;
}

const [NORMAL, FULL] = [1, 2];

Deno.test("a run and its dispatch are synced before the handler is called, and its outcome after", async () => {
  let before;
  await using it = await serving(() => (before = [...commits], PAID));
  const commits = watchCommits(it.database);
  assert.equal(it.database.get("PRAGMA synchronous").synchronous, NORMAL);
  assertResult(await it.ended(await it.start()), "paid");

  const synced = (keys: string[]) => ({ keys, synchronous: FULL, fullfsync: 1 });
  assert.deepEqual([before[0], before.find(({ keys }) => keys.length > 0)], [synced([]), synced(["1_1"])]);
  assert.deepEqual(commits.find(({ keys }) => keys.includes("1_1!")), synced(["1_1!"]));
  assert.equal(commits.at(-1).synchronous, NORMAL);
});

Deno.test("concurrent runs share their commits, and the queue's bound still holds", async () => {
  await using it = await serving(() => PAID);
  const commits = watchCommits(it.database);
  const started = await Promise.allSettled(Array.from({ length: 70 }, it.start));
  assert.equal(commits.length, 1);
  assert.deepEqual(started.slice(64).map(({ reason }) => reason.code), Array(6).fill("ServerBusy"));
  for (const { value } of started.slice(0, 64)) assertResult(await it.ended(value), "paid");
});

Deno.test("a transaction that throws takes none of those that share its commit with it", async () => {
  using folder = new Folder();
  const database = new Database(folder.path("runs.sqlite"));
  const add = (name: string) => database.run("INSERT INTO notice_cursors VALUES (?, 1)", name);
  await Promise.allSettled(["a", "b", "c"].map((name) =>
    database.transaction("process", () => {
      add(name);
      if (name === "b") throw new Error("refused");
    })
  ));
  assert.deepEqual(database.all("SELECT destination FROM notice_cursors").map((row) => row.destination), ["a", "c"]);
  await database.close();
});

Deno.test("while another connection holds the write lock, runs wait and the event loop does not", async () => {
  await using it = await serving(() => PAID);
  using other = new DatabaseSync(it.database.path);
  other.exec("BEGIN IMMEDIATE");
  const starting = it.start();
  // The lock is let go by this same thread, so a write that blocked would fail after its whole timeout.
  await new Promise((wake) => setTimeout(wake, 100));
  assert.deepEqual(it.runs.list({ limit: 1 }), []);
  other.exec("COMMIT");
  assertResult(await it.ended(await starting), "paid");
});

Deno.test("a full disk refuses new runs and shows in health, and a call under way keeps its outcome", async () => {
  const answer = Promise.withResolvers();
  let signal;
  await using it = await serving((call) => (signal = call.signal, answer.promise));
  const runId = await it.start();
  await until(() => signal, "the call is under way");

  it.database.all("PRAGMA max_page_count = 1");
  const value = "paid".repeat(50_000);
  answer.resolve({ kind: "answered", response: { ok: true, value } });
  await until(() => it.runs.health(), "health says so");
  assert.match(it.runs.health().help, /free some space/);
  await assert.rejects(it.start(), { code: "JournalUnavailable" });
  assert.deepEqual([it.runs.get(runId).status, signal.aborted], ["running", false]);

  it.database.all("PRAGMA max_page_count = 1000000");
  assertResult(await it.ended(runId), value);
  assert.equal(it.runs.health(), undefined);
});

Deno.test("health comes back by itself, though no run is started", async () => {
  await using it = await serving(() => PAID);
  it.database.all("PRAGMA max_page_count = 1");
  await assert.rejects(it.database.write("process", "INSERT INTO notice_cursors VALUES (zeroblob(99999), 1)"));
  assert.equal(it.runs.health().code, "JournalUnavailable");
  await until(() => it.runs.health() === undefined, "a write has been tried");
});

Deno.test("a call that the machine kept from being sent is made later, and its run never reads as failed", async () => {
  const error = new ToubaError("ToolHandlerSpawnFailed", "no descriptor", {
    help: "",
    facts: { machine_fault: "EMFILE" },
  });
  const seen = new Set();
  let dispatches = 0;
  await using it = await serving(() => ++dispatches < 3 ? { kind: "unsent", error } : PAID);
  const runId = await it.start();
  await until(() => seen.add(it.runs.records.summary(runId).status).size > 1, "the run has ended");
  assert.deepEqual([[...seen], dispatches], [["running", "success"], 3]);
});

Deno.test("a run that a drain stops is never stored as cancelled", async () => {
  let isSent = false;
  await using it = await serving(async ({ signal }) => {
    isSent = true;
    await new Promise((aborted) => signal.addEventListener("abort", aborted));
    return { kind: "unsent", error: new ToubaError("ServerDraining", "", { help: "" }) };
  });
  const runId = await it.start();
  await until(() => isSent, "the call is under way");
  using other = new DatabaseSync(it.database.path);
  other.exec(`CREATE TRIGGER final AFTER UPDATE ON runs WHEN new.status != 'running'
    BEGIN INSERT INTO notice_cursors VALUES (new.status, 0); END`);
  await it.runs.drain(0, Promise.resolve());
  assert.deepEqual([it.runs.get(runId).status, it.database.all("SELECT * FROM notice_cursors")], ["running", []]);
});

const asking = () => new BoundProgram(ASKS, { Pay: { answer: 'return ok("paid")', ...WRITE } });

/** As `touba runs approve` does. */
async function approveInProcess(program: BoundProgram, runId: string) {
  const store = new RunStore(program.path(JOURNAL));
  try {
    const beginning = { resume: runId, answer: { decision: { decision: "approved" } } };
    return (await runOnce(optionsOf({ store }, store.get(runId)), beginning, {})).result;
  } catch ({ code, diagnostics }) {
    return { reason: code, errors: diagnostics };
  } finally {
    await store.close();
  }
}

Deno.test("a changed byte in anything stored is named as damage, whether or not it is still JSON", async () => {
  using program = asking();
  const { run_id } = await program.run({ inputs: { cents: 1999 } });
  const whole = Deno.readFileSync(program.path(JOURNAL));
  const text = new TextDecoder("latin1").decode(whole);
  const damages = [
    '"inputs":{',
    '"program":"t',
    '"cents":1',
    '"value":"p',
    '"context":1',
    '"kind":"call_s',
    '"air_version":"t',
  ];
  for (const found of damages) {
    const bytes = whole.slice();
    assert.ok(text.includes(found), found);
    for (let at = text.indexOf(found); at !== -1; at = text.indexOf(found, at + 1)) bytes[at + found.length - 1] = 0x39;
    program.write(JOURNAL, bytes);
    const { reason, errors } = await approveInProcess(program, run_id);
    assert.deepEqual([reason, /damaged/.test(errors[0]?.message)], ["JournalUnavailable", true], found);
  }
  program.write(JOURNAL, whole.slice(0, whole.length / 2));
  assert.throws(() => new RunStore(program.path(JOURNAL)).get(run_id), { help: /restore it from a backup/ });
});

Deno.test("the manual's backup ends under a writer, and its copy is a journal", async () => {
  using program = asking();
  const { run_id } = await program.run({ inputs: { cents: 1 } });
  using writer = new DatabaseSync(program.path(JOURNAL));
  writer.exec("BEGIN IMMEDIATE");
  const manual = Deno.readTextFileSync(new URL("../../docs/reference/resuming.md", import.meta.url));
  const [, sql] = manual.match(/\(umask 077; sqlite3 \S+ "(.*)"\)/);
  const backup = `import sqlite3, sys; sqlite3.connect("${JOURNAL}").execute(sys.argv[1])`;
  assert.ok((await program.spawn(["python3", "-c", backup, sql]).output()).success);
  writer.exec("ROLLBACK");

  Deno.renameSync(program.path("copy.sqlite"), program.path(".touba/state/restored.sqlite"));
  const restored = new Database(program.path(".touba/state/restored.sqlite"));
  assert.equal(restored.get("PRAGMA journal_mode").journal_mode, "wal");
  assert.equal(restored.get("SELECT phase FROM runs WHERE run_id = ?", run_id).phase, "waiting");
  await restored.close();
});

Deno.test("prune does not wait for a reader, and says what it could not erase", async () => {
  using program = new BoundProgram(PAY, { Pay: { answer: 'return ok("paid")' } });
  await program.run();
  using reader = new DatabaseSync(program.path(JOURNAL));
  reader.exec("BEGIN; SELECT count(*) FROM runs");
  const { code, stdout, stderr } = await program.touba(["runs", "prune", "--older-than", "0s"]);
  assert.deepEqual([code, stdout], [0, "deleted 1 run\n"]);
  assert.match(stderr, /a reader holds the journal/);
});

Deno.test("what root's command leaves beside a journal is its owner's", { ignore: Deno.uid() !== 0 }, async () => {
  using program = new BoundProgram(PAY, { Pay: { answer: 'await untilExists("go"); return ok("paid")' } });
  Deno.chownSync(program.root, 61001, 61001);
  const running = program.run();
  await until(() => program.calls.length > 0, "the handler has started");
  const files = [".touba", ".touba/state", ...program.files(".touba")];
  const owners = files.map((file) => Deno.statSync(program.path(file)).uid);
  program.write("go", "");
  await running;
  assert.deepEqual(owners, Array(7).fill(61001));
});
