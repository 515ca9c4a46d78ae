import assert from "node:assert/strict";
import { BoundProgram, IDEMPOTENT_WRITE, NO_EFFECT, payloads, WRITE } from "../support/bound_program.ts";

const source = (family: string) =>
  `tool First
    gives Text
tool Second
    gives Text
    requires network
skill Main
    takes who as Text
    gives Text
    uses First
    uses Second
    uses Spare
    do
        First
        Second
    on failure ${family}
        fallback Spare
skill Spare
    takes who as Text
    gives Text
    do
        give f"spare for {who}"
`;
const FINE = { answer: 'return ok("fine")', grants: ["network"] };
const HANGS = { answer: "await sleep(1e6)", timeout_ms: 200 };
const DECLINES = { answer: "return fail()" };
const CAUGHT = "completed";

const CASES = [
  ["a later call's failure", {}, DECLINES, CAUGHT],
  ["a timeout with no effect", {}, { ...HANGS, ...NO_EFFECT }, CAUGHT],
  ["a write whose receipt says not applied", {}, {
    answer: 'return { ...fail(), ...receipt("not_applied") }',
    ...WRITE,
  }, CAUGHT],
  ["a timed-out payment", {}, { ...HANGS, ...IDEMPOTENT_WRITE }, "ToolHandlerTimeout"],
  ["a timeout with no contract", {}, HANGS, "ToolHandlerTimeout"],
  ["a failed write with no receipt", {}, { ...DECLINES, ...WRITE }, "ToolHandlerReportedError"],
  [
    "a failed write that was applied",
    {},
    { answer: 'return { ...fail(), ...receipt("applied") }', ...WRITE },
    "ToolHandlerReportedError",
  ],
  ["a write with a wrong result", {}, { answer: "return ok(1)", ...WRITE }, "ToolOutputSchemaInvalid"],
  ["a failure after an earlier write", WRITE, DECLINES, "ToolHandlerReportedError"],
  ["another family's failure", {}, { grants: [] }, "ToolCapabilityNotGranted"],
] as const;

for (const [name, first, second, reason] of CASES) {
  Deno.test(`on failure ${reason === CAUGHT ? "catches" : "does not catch"} ${name}`, async () => {
    using program = new BoundProgram(source("handler"), {
      First: { ...FINE, ...first },
      Second: { ...FINE, ...second },
    });
    const result = await program.run({ inputs: { who: "x" } });
    assert.deepEqual([result.reason, result.result], [reason, reason === CAUGHT ? "spare for x" : null]);
    assert.equal(payloads(result, "fallback_selected").length, reason === CAUGHT ? 1 : 0);
  });
}

Deno.test("on failure authority catches a refusal, and never a spent budget", async () => {
  using program = new BoundProgram(source("authority"), { First: FINE, Second: { ...FINE, grants: [] } });
  assert.equal((await program.run({ inputs: { who: "x" } })).result, "spare for x");
  const spent = await program.run({ inputs: { who: "x" }, limits: { max_tool_calls: 1 } });
  assert.equal(spent.reason, "ToolCallBudgetExceeded");
});

Deno.test("on failure may stop the run", async () => {
  using program = new BoundProgram(source("handler").replace("fallback Spare", "stop"), { First: DECLINES });
  assert.equal((await program.run({ inputs: { who: "x" } })).reason, "explicit_stop");
});
