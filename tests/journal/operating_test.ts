/** What an operator does with stored runs: finds them, reads their values, retries, wakes and cancels them. */
import assert from "node:assert/strict";
import { selectExposed } from "../../src/core/runtime/entry.ts";
import { RunService } from "../../src/host/run_service.ts";
import { effectsOf } from "../../src/platform/journal/effects.ts";
import { prune } from "../../src/platform/journal/prune.ts";
import { actionsOf } from "../../src/platform/journal/run_values.ts";
import { RunningServer } from "../server/running_server.ts";
import { assertResult, BoundProgram, IDEMPOTENT_WRITE, NO_EFFECT, SECRET, WRITE } from "../support/bound_program.ts";
import { until } from "../support/touba.ts";

const JOURNAL = ".touba/state/runs.sqlite";
const SOURCE = `tool Find
    takes ticket as Text
    gives Text
tool Pay
    takes order as Text
    gives Text
skill Refund
    takes ticket as Text
    gives Text
    uses Find
    uses Pay
    do
        Find
            with ticket as ticket
            into order
        human.approve
            with context as order
            into verdict
        Pay
            with order as order
            into paid
        give paid
skill Remind
    takes ms as Int
    gives Text
    do
        wait
            with ms as ms
        give "reminded"
`;

class Desk extends BoundProgram {
  constructor(pay = 'return ok("paid")') {
    super(SOURCE, {
      Find: {
        answer: 'return fs.existsSync("down") ? fail("Unavailable") : ok("order of " + args.ticket)',
        ...NO_EFFECT,
      },
      Pay: { answer: pay, ...WRITE },
    });
  }

  refund(ticket: string, initiator?: string) {
    return this.run({ entry: "Refund", inputs: { ticket }, initiator });
  }

  async list(...flags: string[]) {
    return JSON.parse((await this.touba(["runs", "list", "--output", "json", ...flags])).stdout).map((run) =>
      run.run_id
    );
  }

  open(more = {}) {
    return RunService.open({
      program: this.path("t.tb"),
      manifest: this.path("m.json"),
      state: this.path(JOURNAL),
      ...more,
    });
  }
}

Deno.test("show gives values only when asked, names who decided, and keeps outside text on its line", async () => {
  using desk = new Desk(`const { effect_receipt } = receipt("applied");
    return { ...ok("paid"), effect_receipt: { ...effect_receipt, receipt_ref: "r\\nstatus FORGED" } }`);
  const { run_id } = await desk.refund("T-7", "shop\nstatus FORGED");
  await desk.report("runs", "approve", run_id, "--as", "accounts", "--comment", "checked");
  const show = async (...flags: string[]) => (await desk.touba(["runs", "show", run_id, ...flags])).stdout;

  const [plain, withValues] = [await show(), await show("--values")];
  assert.match(plain, /^decision +approval-1\.2 approved by accounts at 2/m);
  assert.doesNotMatch(plain, /T-7|checked/);
  assert.match(
    withValues,
    /^inputs +{"ticket":"T-7"}\ncall +1\.1 tool:t\/Find {"ticket":"T-7"}\n {2}gave +"order of T-7"$/m,
  );
  assert.doesNotMatch(plain + withValues, /^status FORGED/m);

  const { values } = JSON.parse(await show("--values", "--output", "json"));
  assert.deepEqual(values.calls[1], {
    key: "1.3",
    tool_ref: "tool:t/Pay",
    arguments: { order: "order of T-7" },
    result: "paid",
  });
  assert.deepEqual(values.actions.map(({ kind, by, value }) => [kind, by, value.comment]), [[
    "decision",
    "accounts",
    "checked",
  ]]);
});

Deno.test("a decision that comes too late is recorded as nobody's", async () => {
  using desk = new Desk();
  desk.rebind("Find", { approval_policy: { timeout_ms: 60_000 } });
  const { run_id } = await desk.refund("T-1");
  const service = await desk.open({ time: { now: () => Date.now() + 60_000 } });
  await service.answer(run_id, { decision: { decision: "approved", subject_ref: "accounts" } });
  const [{ by, value }] = actionsOf(service.store, service.store.get(run_id));
  assert.deepEqual([by, value], [null, { decision: "expired" }]);
  await service.close();
});

Deno.test("values hold no secret, though the inputs and a refused call's arguments did", async () => {
  using desk = new Desk();
  const { run_id, status } = await desk.refund(SECRET);
  const { stdout } = await desk.touba(["runs", "show", run_id, "--values"]);
  assert.equal(status, "failure");
  assert.match(stdout, /inputs +not kept[^]*\(arguments not kept\)/);
  assert.equal((await desk.report("runs", "retry", run_id)).reason, "RunNotResumable");
  assert.ok(!desk.read(JOURNAL).includes(SECRET));
});

Deno.test("lists filter by phase, entry, initiator and time", async () => {
  using desk = new Desk();
  const waiting = await desk.refund("T-1", "shop");
  await new Promise((wake) => setTimeout(wake, 2));
  const between = new Date().toISOString();
  const done = await desk.run({ entry: "Remind", inputs: { ms: 0 } });
  assert.deepEqual(await desk.list("--phase", "waiting", "--initiator", "shop", "--since", "1h"), [waiting.run_id]);
  assert.deepEqual(await desk.list("--since", between), [done.run_id]);

  const service = await desk.open();
  const found = (filter: object) => service.list({ limit: 9, ...filter }).map((run) => run.run_id);
  assert.deepEqual(found({ until: between }), [waiting.run_id]);
  for (const filter of [{ entry: "Remind" }, { entry: "skill:t/Remind" }, { phase: "done" }, { status: "success" }]) {
    assert.deepEqual(found(filter), [done.run_id]);
  }
  for (const filter of [{ entry: "mind" }, { initiator: "other" }, { phase: "running" }, { phase: "resumable" }]) {
    assert.deepEqual(found(filter), []);
  }
  service.store.database.run("UPDATE runs SET status = 'running', phase = 'running', owner = 'dead' WHERE id = 1");
  assert.deepEqual([found({ phase: "resumable" }), found({ phase: "running" })], [[waiting.run_id], []]);
  await service.close();
});

Deno.test("a resume says that a failure is old, and a retry goes on from the failed call", async () => {
  using desk = new Desk('return fs.existsSync("up") ? ok("paid") : { ...fail(), ...receipt("not_applied") }');
  desk.write("down", "");
  const { run_id } = await desk.refund("T-1");
  Deno.removeSync(desk.path("down"));
  const old = await desk.report("runs", "resume", run_id);
  assert.equal(old.reason, "ToolHandlerReportedError");
  assert.match(old.stderr, new RegExp(`is old.*runs retry[^]*touba runs retry ${run_id}`));

  assert.equal((await desk.report("runs", "retry", run_id, "--as", "support")).phase, "waiting");
  assert.equal((await desk.report("runs", "retry", run_id)).reason, "RunNotRetryable");
  assert.equal((await desk.report("runs", "approve", run_id)).reason, "ToolHandlerReportedError");
  desk.write("up", "");
  assertResult(await desk.report("runs", "retry", run_id), "paid");
  assert.deepEqual(desk.calls, ["Find(T-1)", "Find(T-1)", "Pay(order of T-1)", "Pay(order of T-1)"]);
  assert.equal(desk.requests[3].effect.effect_id, desk.requests[2].effect.effect_id);
});

Deno.test("a write that acted, or may have, is not retried", async () => {
  for (const [pay, code] of [["return fail()", "EffectOutcomeUnknown"], ["return ok(7)", "RunNotRetryable"]]) {
    using desk = new Desk(pay);
    const service = await desk.open();
    const { run_id } = await desk.refund("T-1");
    await service.answer(run_id, { decision: { decision: "approved" } });
    await assert.rejects(service.retry(run_id), { code });
    assert.equal(desk.calls.length, 2);
    await service.close();
  }
});

Deno.test("an effect stays unknown though a later try did not act, and prune spares its run", async () => {
  using desk = new Desk(
    'return request.effect.attempt_index === 0 ? process.exit(1) : { ...fail(), ...receipt("not_applied") }',
  );
  desk.rebind("Pay", { ...IDEMPOTENT_WRITE, retry: { attempts: 2, delay_ms: 1 } });
  const service = await desk.open();
  const { run_id } = await desk.refund("T-1");
  assert.equal((await service.answer(run_id, { decision: { decision: "approved" } })).phase, "unresolved");
  const outcomes = effectsOf(service.store, service.store.get(run_id)).map(({ outcome }) => outcome);
  assert.deepEqual([desk.calls.length, outcomes], [3, ["unknown"]]);
  assert.equal((await prune(service.store, { before: new Date(), unfinished: false })).deleted, 0);
  await service.close();
});

Deno.test("resolving the effect of a cancelled run records it, and the run stays cancelled", async () => {
  using desk = new Desk('await untilExists("never")');
  const { run_id } = await desk.refund("T-1");
  const service = await desk.open();
  const running = service.answer(run_id, { decision: { decision: "approved" } });
  await until(() => desk.calls.length === 2, "the write is under way");
  await service.cancel(run_id, { by: "support" });
  assert.equal((await running).phase, "unresolved");
  const { status, phase } = await service.resolve(run_id, { resolution: { outcome: "not_applied" } });
  assert.deepEqual([status, phase, desk.calls.length], ["cancelled", "done", 2]);
  await service.close();
  assert.match((await desk.touba(["runs", "show", run_id])).stdout, /^cancellation +by support at/m);
});

Deno.test("for a served run, deciding only records, and the serving process makes the call", async () => {
  using desk = new Desk();
  const serving = await desk.open();
  const entry = selectExposed(serving.host.program, "Refund");
  const inputs = { file: "inputs", value: { ticket: "T-1" }, placeOf: () => undefined };
  const start = async () => (await serving.start({ entry, inputs, isServed: true })).run_id;
  const [first, second] = [await start(), await start()];
  assert.equal(serving.store.summary(first).wake_at, null);

  const recorded = await desk.report("runs", "approve", first);
  assert.deepEqual([recorded.code, recorded.phase, recorded.pending_approvals, desk.calls.length], [
    0,
    "waiting",
    [],
    2,
  ]);
  assert.notEqual(serving.store.summary(first).wake_at, null);
  assertResult(await serving.resume(first, { serves: true }), "paid");
  await serving.close();

  const unserved = await desk.report("runs", "approve", second);
  assert.deepEqual([unserved.code, desk.calls.length], [3, 3]);
  assert.match(unserved.stderr, /no process serves/);
});

Deno.test("a wait is ended by a server's timer, or by runs wake, and never early", async () => {
  using desk = new Desk();
  const early = await desk.run({ entry: "Remind", inputs: { ms: 3_600_000 } });
  assert.deepEqual([early.reason, early.phase], ["wait_pending", "waiting"]);
  const resumed = await desk.report("runs", "resume", early.run_id);
  assert.deepEqual([resumed.code, resumed.pending_waits], [3, early.pending_waits]);
  assert.equal(
    (await desk.run({ entry: "Remind", inputs: { ms: 3_600_000 }, state: "none" })).reason,
    "PauseNeedsJournal",
  );

  const service = await desk.open({ time: { now: () => Date.now() - 3_600_000, maxInlineWaitMs: 0 } });
  const inputs = { file: "inputs", value: { ms: 1000 }, placeOf: () => undefined };
  const due = await service.start({ entry: selectExposed(service.host.program, "Remind"), inputs });
  await service.close();
  assert.equal((await desk.touba(["runs", "wake"])).stdout, `${due.run_id} success completed\n`);

  await using server = await RunningServer.start(desk, ["t.tb", "--manifest", "m.json", "--expose", "Remind"]);
  const { run_id } = (await server.post("/runs", { entry: "Remind", inputs: { ms: 5500 } })).json;
  await until(async () => (await server.get(`/runs/${run_id}`)).result === "reminded", "the server has woken the run");
});
