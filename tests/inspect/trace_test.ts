// deno-lint-ignore-file no-explicit-any
import assert from "node:assert/strict";
import { documentOf } from "../../src/core/json/jsonc.ts";
import { checkTrace } from "../../src/tooling/inspect/trace/check_trace.ts";
import { toOtlp } from "../../src/tooling/inspect/trace/to_otlp.ts";
import { traceReport } from "../../src/tooling/inspect/trace/trace_report.ts";
import { BoundProgram } from "../support/bound_program.ts";
import { ERRAND, ERRAND_BINDINGS } from "./shop.ts";

const stored = (trace: unknown) => checkTrace(documentOf("trace.json", JSON.parse(JSON.stringify(trace))));

/** Each call, indented, with its outcome unless it completed. */
function calls(trace: unknown) {
  return traceReport(stored(trace)).timeline!.rows.filter(({ caption }) => caption).map(({ depth, label, details }) =>
    " ".repeat(depth) + label.text + (label.tone === "plain" ? "" : `: ${details[0]!.text}`)
  );
}

const spansOf = (text: string): any[] => JSON.parse(text).resourceSpans[0].scopeSpans[0].spans;
const attribute = (span: any, key: string) => span.attributes.find((each: any) => each.key === key)?.value;

Deno.test("a run that branches, falls back, pauses and resumes", async (t) => {
  using program = new BoundProgram(ERRAND, ERRAND_BINDINGS);
  const paused = await program.command();
  const done = await program.report("runs", "approve", paused.run_id, "--as", "accounts");
  const middle = [" Fetch [0]", " Fetch [1]", " Fetch [2]", " Scout", "  Look"]
    .concat("   Flaky: failed: ToolHandlerReportedError", "   Spare");

  await t.step("is a tree of calls, each with how it ended", () => {
    assert.deepEqual(calls(done.trace), ["Errand", ...middle, " Send"]);
    assert.deepEqual(calls(paused.trace), [
      "Errand: human approval pending",
      ...middle,
      " Send: human approval pending",
    ]);
    const cutOff = { ...paused.trace, events: paused.trace.events.slice(0, 3) };
    assert.deepEqual(calls(cutOff), ["Errand: unfinished", " Fetch [0]: unfinished"]);
  });

  await t.step("leaves a long wait out of the bars, and tells it in its place", () => {
    const events = done.trace.events.map((event, index) => {
      const delay = index < paused.trace.events.length ? 0 : 3 * 86_400_000;
      return { ...event, observed_at: new Date(Date.parse(event.observed_at) + delay).toISOString() };
    });
    const late = traceReport(stored({ ...done.trace, events })).timeline!;
    assert.equal(late.length, traceReport(stored(done.trace)).timeline!.length);
    assert.deepEqual(
      late.rows.slice(-5).map(({ label }) => label.text),
      ["paused for approval", "waiting for approval", "resumed after 3 d", "approval: approved", "succeeded"],
    );
  });

  await t.step("is exported from its result file as OTLP, with no business value", async () => {
    program.write("result.json", done);
    const args = ["inspect", "result.json", "--otel-out", "o.json", "--html", "p.html"];
    const { code, stdout } = await program.touba(args);
    const text = program.read("o.json");
    assert.deepEqual([code, done.result, text], [0, "a private result", await toOtlp(stored(done.trace))]);
    assert.doesNotMatch(stdout + text + program.read("p.html"), /private|\bnull\b/);

    const spans = spansOf(text);
    const byId = new Map(spans.map((span) => [span.spanId, span]));
    assert.equal(byId.size, spans.length);
    assert.deepEqual(spans.map(({ name, parentSpanId }) => [name, byId.get(parentSpanId)?.name]), [
      ["run Errand", undefined],
      ["invoke_workflow Errand", "run Errand"],
      ...Array(3).fill(["execute_tool Fetch", "invoke_workflow Errand"]),
      ["invoke_agent Scout", "invoke_workflow Errand"],
      ["execute_tool Send", "invoke_workflow Errand"],
      ["invoke_workflow Look", "invoke_agent Scout"],
      ["execute_tool Flaky", "invoke_workflow Look"],
      ["execute_tool Spare", "invoke_workflow Look"],
    ]);
    for (const { traceId, spanId, parentSpanId, kind, startTimeUnixNano: start, endTimeUnixNano: end } of spans) {
      const parent = byId.get(parentSpanId) ?? spans[0];
      assert.match(
        JSON.stringify([traceId, spanId, kind, start, end]),
        /^\["[0-9a-f]{32}","[0-9a-f]{16}",1(,"\d{19}"){2}]$/,
      );
      assert.ok(parent.startTimeUnixNano <= start && start <= end && end <= parent.endTimeUnixNano);
    }
    const [flaky, ...alsoFailed] = spans.filter(({ status }) => status.code === 2);
    assert.deepEqual(alsoFailed, []);
    assert.deepEqual(
      ["gen_ai.operation.name", "gen_ai.tool.name", "error.type"].map((key) => attribute(flaky, key).stringValue),
      ["execute_tool", "Flaky", "ToolHandlerReportedError"],
    );
    assert.deepEqual(attribute(spans[4], "touba.branch"), { intValue: "2" });
  });

  await t.step("is refused once damaged, with the place and not the text", () => {
    const damages = [{ observed_at: "hunter2" }, { kind: "hunter2<" }, { payload: { a: { hunter2: 1 } } }, {
      event_id: 1,
    }];
    for (const damage of damages) {
      assert.throws(
        () => stored({ ...done.trace, events: [{ ...done.trace.events[0], ...damage }] }),
        (error: any) =>
          error.code === "InvalidTrace" && /^events\[0]/.test(error.message) && !/hunter2/.test(error.message),
      );
    }
  });
});

Deno.test("a failure that nothing catches fails each caller", async () => {
  using program = new BoundProgram(ERRAND, { ...ERRAND_BINDINGS, Spare: { answer: "return ok(1)" } });
  assert.deepEqual(calls((await program.run()).trace).filter((line) => !line.includes("Fetch")), [
    "Errand: failed: ToolOutputSchemaInvalid",
    " Scout: failed: ToolOutputSchemaInvalid",
    "  Look: failed: ToolOutputSchemaInvalid",
    "   Flaky: failed: ToolHandlerReportedError",
    "   Spare: failed: ToolOutputSchemaInvalid",
  ]);
});

Deno.test("a run refused before it starts is one failed span", async () => {
  using program = new BoundProgram(ERRAND);
  const { trace } = await program.command("--entry", "Nowhere");
  const spans = spansOf(await toOtlp(stored(trace)));
  assert.deepEqual([calls(trace), spans.map(({ status }) => status)], [[], [{ code: 2, message: "EntryNotFound" }]]);
});
