import assert from "node:assert/strict";
import { assertResult, BoundProgram, IDEMPOTENT_WRITE } from "../support/bound_program.ts";

const SOURCE = `tool Book
    gives Text
skill Main
    gives Text
    uses Book
    do
        Book
            into entry
            on failure handler as failure
                give failure.code
        give entry
`;

const booking = (answer) => new BoundProgram(SOURCE, { Book: { answer, ...IDEMPOTENT_WRITE } });

Deno.test("a write that crashes every time is failed by an operator, and its block runs", async () => {
  using program = booking("process.exit(1)");
  const { run_id, phase } = await program.command();
  assert.equal(phase, "resumable");
  assertResult(await program.report("runs", "resolve", run_id, "--failed"), "EffectResolvedAsFailed");
  assert.deepEqual(program.calls, ["Book"]);
  assert.match((await program.touba(["runs", "show", run_id])).stdout, /not.applied/);
});

Deno.test("a write that acted can be given a corrected result, and nothing else", async () => {
  using program = booking("return ok(7)");
  const { run_id } = await program.command();
  const resolve = (...flags) => program.report("runs", "resolve", run_id, ...flags);
  assert.equal((await resolve("--not-applied")).reason, "EffectAlreadyApplied");
  assert.equal((await resolve("--applied", "--result-json", "8")).reason, "ToolOutputSchemaInvalid");
  assertResult(await resolve("--applied", "--result-json", '"e-7"'), "e-7");
  assert.deepEqual(program.calls, ["Book"]);
});

Deno.test("a write that was lost and then refused can still be retried under its key", async () => {
  using program = booking(
    'return [() => process.exit(1), () => ({ ...fail(), ...receipt("not_applied") }), () => ok("e-1")][request.effect.attempt_index]()',
  );
  const { run_id } = await program.command();
  assert.equal((await program.report("runs", "resume", run_id)).phase, "unresolved");
  assertResult(await program.report("runs", "retry", run_id), "e-1");
});

Deno.test("an approval says who decided and when, and can exclude someone whom the run names", async () => {
  using program = new BoundProgram(`skill Main
    takes requester as Text
    gives Text
    do
        human.approve
            with context as [format_cents(cents) for cents in [123450, 5, -5, 0, 9007199254740991]]
            with exclude_signers as ["audit", requester]
            into approval
        if present approval.decided_by as name
            if present approval.decided_at as time
                give f"{name} {time.ms}"
        give "unknown"
`);
  const start = (requester) => program.run({ inputs: { requester } });
  assert.equal((await start(" ")).reason, "HumanApprovalSignerConflict");
  const { run_id, pending_approvals: [{ context }] } = await start("buyer");
  assert.deepEqual(context, ["1234.50", "0.05", "-0.05", "0.00", "90071992547409.91"]);
  const approve = (name) => program.report("runs", "approve", run_id, "--as", name);
  assert.equal((await approve("Buyer")).reason, "HumanApprovalSignerConflict");
  const before = Date.now();
  const [name, ms] = (await approve("finance")).result.split(" ");
  assert.ok(name === "finance" && before <= Number(ms) && Number(ms) <= Date.now());
});
