import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import {
  assertResult,
  BoundProgram,
  IDEMPOTENT_WRITE,
  NO_EFFECT,
  payloads,
  SECRET,
  WRITE,
} from "../support/bound_program.ts";
import { finish, Folder, until } from "../support/touba.ts";

const JOURNAL = ".touba/state/runs.sqlite";
const PAY = "tool Pay\n    gives Text\n";
const STALLS = 'await untilExists("go"); return ok("paid")';

/** Starts a run, and ends Touba by `signal` once the handler has heard of the call. */
async function interrupt(program: BoundProgram, signal: Deno.Signal = "SIGKILL") {
  const child = program.startRun();
  await until(() => program.calls.length > 0, "the handler has started");
  child.kill(signal);
  await finish(child);
  program.write("go", "");
  return program.requests[0].execution_context.run_id as string;
}

for (const signal of ["SIGKILL", "SIGINT"] as const) {
  Deno.test(`after ${signal}, a call with no effect is dispatched again`, async () => {
    using program = new BoundProgram(PAY, { Pay: { answer: STALLS, ...NO_EFFECT } });
    assertResult(await program.report("runs", "resume", await interrupt(program, signal)), "paid");
    assert.equal(program.calls.length, 2);
  });

  Deno.test(`after ${signal}, an idempotent write is dispatched again as the same effect`, async () => {
    using program = new BoundProgram(PAY, { Pay: { answer: STALLS, ...IDEMPOTENT_WRITE } });
    assertResult(await program.report("runs", "resume", await interrupt(program, signal)), "paid");
    const [first, second] = program.requests.map((request) => request.effect);
    assert.deepEqual([first.attempt_index, second], [0, { ...first, attempt_index: 1 }]);
  });

  for (const [name, contract] of [["a write to reconcile", WRITE], ["a call with no contract", {}]] as const) {
    Deno.test(`after ${signal}, ${name} waits for an operator`, async () => {
      using program = new BoundProgram(PAY, { Pay: { answer: STALLS, ...contract } });
      const runId = await interrupt(program, signal);
      // Declaring the effect harmless afterwards says nothing of what was already sent.
      program.rebind("Pay", NO_EFFECT);
      const unknown = await program.report("runs", "resume", runId);
      assert.deepEqual([unknown.code, unknown.reason], [1, "EffectOutcomeUnknown"]);
      assert.match(unknown.stderr, new RegExp(`touba runs resolve ${runId} .* --not-applied`));
      const resolve = (result: unknown) =>
        program.report("runs", "resolve", runId, "--applied", "--result-json", JSON.stringify(result));
      assert.equal((await resolve(7)).reason, "ToolOutputSchemaInvalid");
      assert.equal((await resolve(SECRET)).reason, "SecretValueInResult");
      assertResult(await resolve("found"), "found");
      assert.equal(program.calls.length, 1);
    });
  }
}

Deno.test("a write that failed with no receipt is unknown, and goes again only once said not applied", async () => {
  const answer = 'return fs.existsSync("go") ? ok("paid") : fail()';
  using program = new BoundProgram(PAY, { Pay: { answer, ...WRITE } });
  const { run_id, reason } = await program.run();
  program.write("go", "");
  assert.equal(reason, "ToolHandlerReportedError");
  assert.equal((await program.report("runs", "resume", run_id)).reason, "EffectOutcomeUnknown");
  assertResult(await program.report("runs", "resolve", run_id, "--not-applied"), "paid");
  assertResult(await program.report("runs", "resume", run_id), "paid");
  assert.equal(program.calls.length, 2);
});

Deno.test("a result refused for a secret keeps its receipt, and is not fetched again", async () => {
  const answer = 'return { ...ok(process.env.API_KEY), ...receipt("applied") }';
  using program = new BoundProgram(`${PAY}    requires secret_read\n    secrets API_KEY\n`, {
    Pay: { answer, grants: ["secret_read"], secrets: ["API_KEY"], ...IDEMPOTENT_WRITE },
  });
  const { run_id, reason } = await program.command();
  assert.equal(reason, "SecretValueInResult");
  assert.equal((await program.report("runs", "resume", run_id)).reason, "EffectResultUnavailable");
  assert.match((await program.touba(["runs", "show", run_id])).stdout, /effect +\S+ applied r-1/);
  assert.equal(program.calls.length, 1);
  assert.ok(!program.read(JOURNAL).includes(SECRET));
});

const PAUSES = `tool Fetch
    gives Text
    requires network
tool Pay
    gives Text
    requires secret_read
    secrets API_KEY
skill Main
    uses Try
    uses Pay
    do
        Try
            into tried
        human.approve
            with context as tried
            into decision
        Pay
        give tried
skill Try
    gives Text
    uses Fetch
    uses Spare
    do
        Fetch
    on failure authority
        fallback Spare
skill Spare
    gives Text
    do
        give "spare"
`;
const pausing = (pay = 'return ok("paid")') =>
  new BoundProgram(PAUSES, {
    Fetch: { answer: 'return ok("fetched")' },
    Pay: { answer: pay, grants: ["secret_read"], secrets: ["API_KEY"], ...WRITE },
  });

Deno.test("a grant fixed during a pause does not replay the call that was refused", async () => {
  using program = pausing();
  const { run_id } = await program.run();
  program.rebind("Fetch", { grants: ["network"] });
  assertResult(await program.report("runs", "approve", run_id), "spare");
  assert.deepEqual(program.calls, ["Pay"]);
});

Deno.test("a key revoked during a pause is refused", async () => {
  using program = pausing();
  const { run_id } = await program.run();
  program.setSecret({ status: "revoked" });
  assert.deepEqual([(await program.report("runs", "approve", run_id)).reason, program.calls], [
    "SecretHandleRevoked",
    [],
  ]);
});

Deno.test("budgets carry over a resume, and paused time does not count", async () => {
  using program = pausing();
  const counted = await program.run({ limits: { max_tool_calls: 1 } });
  assert.equal((await program.report("runs", "approve", counted.run_id)).reason, "ToolCallBudgetExceeded");

  using waits = new BoundProgram(
    'skill Main\n    do\n        ask\n            with prompt as "?"\n            into answer\n',
  );
  const timed = await waits.run({ limits: { max_run_ms: 1000 } });
  await new Promise((wake) => setTimeout(wake, 1100));
  assertResult(await waits.report("runs", "answer", timed.run_id, "late"), "late");
});

Deno.test("a paused run goes on after its folder has moved, from anywhere", async () => {
  using program = pausing();
  using elsewhere = new Folder();
  const { run_id } = await program.command();
  Deno.renameSync(program.root, elsewhere.path("là bas"));
  Deno.mkdirSync(program.root);
  assert.equal((await elsewhere.touba(["runs", "approve", run_id, "--project", "là bas"])).code, 0);
});

Deno.test("of two processes that resume one run, one is refused", async () => {
  const answer = 'await untilExists(request.effect.attempt_index === 0 ? "go" : "go again"); return ok("paid")';
  using program = new BoundProgram(PAY, { Pay: { answer, ...IDEMPOTENT_WRITE } });
  const runId = await interrupt(program);
  const racers = [1, 2].map(() => program.report("runs", "resume", runId));
  assert.equal((await Promise.race(racers)).reason, "RunInProgress");
  program.write("go again", "");
  assert.deepEqual((await Promise.all(racers)).map(({ code }) => code).sort(), [0, 1]);
  assert.equal(program.calls.length, 2);
});

Deno.test("twenty runs share one new journal", async () => {
  using program = new BoundProgram(PAY, { Pay: { answer: STALLS, ...WRITE } });
  const runs = Array.from({ length: 20 }, () => program.command());
  await until(() => program.calls.length === 20, "all have dispatched");
  program.write("go", "");
  for (const result of await Promise.all(runs)) assertResult(result, "paid");
  assert.equal(JSON.parse((await program.touba(["runs", "list", "--output", "json"])).stdout).length, 20);
});

Deno.test("the journal and its side files are private", async () => {
  using program = new BoundProgram(PAY, { Pay: { answer: STALLS, ...WRITE } });
  await interrupt(program);
  const modes = program.files(".touba/state").map((file) => Deno.statSync(program.path(file)).mode! & 0o777);
  assert.deepEqual(modes, [0o600, 0o600, 0o600, 0o600]);
});

Deno.test("a journal that cannot be written stops the run before the effect", async () => {
  using program = pausing();
  program.write("damaged.sqlite", "not a database, ".repeat(100));
  for (const state of ["damaged.sqlite", "t.tb/runs.sqlite", "handlers"]) {
    assert.equal((await program.command("--state", state)).reason, "JournalUnavailable", state);
  }
  const { run_id } = await program.run();
  using sqlite = new DatabaseSync(program.path(JOURNAL));
  sqlite.exec(`CREATE TRIGGER full BEFORE INSERT ON records WHEN new.value LIKE '%dispatching%'
    BEGIN SELECT raise(FAIL, 'disk full'); END`);
  assert.deepEqual([(await program.report("runs", "approve", run_id)).reason, program.calls], [
    "JournalUnavailable",
    [],
  ]);
  sqlite.exec("DROP TRIGGER full");
  assertResult(await program.report("runs", "resume", run_id), "spare");
  sqlite.exec("PRAGMA user_version = 99");
  assert.equal((await program.command()).reason, "UnsupportedJournalVersion");
});

Deno.test("list and show tell where runs stand, and prune spares those that wait", async () => {
  using program = pausing();
  assert.deepEqual([(await program.touba(["runs", "list"])).code, program.exists(".touba")], [0, false]);
  const [waiting, finished] = [await program.run(), await program.run()];
  const done = await program.report("runs", "approve", finished.run_id);
  assert.deepEqual(payloads(done, "run_completed").map(({ reason }) => reason), [
    "human_approval_pending",
    "completed",
  ]);
  assert.deepEqual((await program.report("runs", "show", finished.run_id)).trace, done.trace);
  assert.match((await program.touba(["runs", "show", waiting.run_id])).stdout, /"spare"[^]*touba runs approve/);

  const left = async (...flags: string[]) => {
    await program.touba(["runs", "prune", ...flags.includes("--older-than") ? [] : ["--older-than", "0s"], ...flags]);
    return (await program.touba(["runs", "list"])).stdout.match(/^[0-9a-f-]{36}/gm) ?? [];
  };
  assert.deepEqual(await left("--older-than", "1h"), [finished.run_id, waiting.run_id]);
  assert.deepEqual(await left(), [waiting.run_id]);
  assert.deepEqual(await left("--unfinished"), []);
  assert.ok(!program.read(JOURNAL).includes("spare"), "pruned data is overwritten");
});

Deno.test("an unknown idempotent write is shown, and prune spares its run", async () => {
  using program = new BoundProgram(PAY, {
    Pay: { answer: 'return { ...ok("paid?"), ...receipt("unknown") }', ...IDEMPOTENT_WRITE },
  });
  const { run_id, reason, stderr } = await program.command();
  assert.equal(reason, "EffectOutcomeUnknown");
  assert.ok(stderr.includes(`touba runs resume ${run_id}`));
  await program.touba(["runs", "prune", "--older-than", "0s"]);
  assert.match((await program.touba(["runs", "show", run_id])).stdout, /effect +\S+ unknown/);
});
