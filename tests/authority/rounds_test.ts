import assert from "node:assert/strict";
import { LeakGuard } from "../../src/core/authority/leaks/leak_guard.ts";
import { ToubaError } from "../../src/core/errors/touba_error.ts";
import { renderText } from "../../src/tooling/inspect/render_text.ts";
import { checkTrace } from "../../src/tooling/inspect/trace/check_trace.ts";
import { traceReport } from "../../src/tooling/inspect/trace/trace_report.ts";
import { IDEMPOTENT_WRITE, payloads, WRITE } from "../support/bound_program.ts";
import { fails, Gated, READ } from "./gated.ts";

const SOURCE = `tool Pay
    gives Text
    requires secret_read
    secrets KEY
function Excuse
    gives Text
    do
        give "fell back"
skill Main
    gives Text
    uses Pay
    do
        Pay
`;
const WITH_FALLBACK =
  `${SOURCE}    on failure handler\n        fallback Excuse\n    on failure authority\n        fallback Excuse\n`;
const RETRY = { retry: { attempts: 3, delay_ms: 200 } };

const error = (code, facts) => new ToubaError(code, code, { help: "", facts });
const LOST = { reply: { kind: "lost", error: error("ToolHandlerTimeout") } };
const receipt = ({ effect }, outcome, changes) => ({ effect_receipt: { ...effect, outcome, ...changes } });

/** `answers` are given in turn, and then "paid". */
function paying(binding, answers = [], source = SOURCE) {
  const answer = (_, { request }) => {
    const next = answers.shift() ?? "paid";
    return typeof next === "function" ? next(request) : next;
  };
  const gated = new Gated(source, { Pay: { grants: ["secret_read"], secrets: ["KEY"], answer, ...binding } });
  gated.key = "first";
  const resolve = () => {
    if (gated.key instanceof Error) throw gated.key;
    return gated.key;
  };
  gated.secrets = { current: () => ({ guard: new LeakGuard([]), resolve }) };
  return gated;
}

/** Ends the next attempt as a kill would, just before a record whose key matches is written. */
async function killedAt(gated, pattern) {
  const killed = Promise.withResolvers();
  gated.onRecord = (key) => pattern.test(key) ? new Promise(() => killed.resolve()) : undefined;
  gated.start();
  await killed.promise;
  gated.onRecord = undefined;
}

Deno.test("a retry backs off with jitter, keeps the effect id, and stops at its attempts", async () => {
  const gated = paying({ ...IDEMPOTENT_WRITE, ...RETRY }, [fails("Busy"), LOST]);
  const result = await gated.start();
  assert.equal(result.result, "paid");
  assert.deepEqual(gated.sent.map(({ effect }) => `${effect.effect_id} ${effect.attempt_index}`), [
    "r:1.1 0",
    "r:1.1 1",
    "r:1.1 2",
  ]);
  assert.ok(gated.now >= 600 && gated.now <= 900, `${gated.now}`);
  assert.deepEqual(payloads(result, "tool_call_retried").map((each) => each.handler_error_code), ["Busy", null]);
  const trace = checkTrace({ file: "trace", value: JSON.parse(JSON.stringify(result.trace)) });
  assert.match(renderText(traceReport(trace)), /retried by the binding.* after Busy/);

  const down = paying({ ...READ, ...RETRY }, Array(9).fill(fails()));
  assert.deepEqual([(await down.start()).reason, down.sent.length], ["ToolHandlerReportedError", 3]);
});

Deno.test("only what cannot act twice is retried, and only the listed codes", async () => {
  const notApplied = (request) => fails("Busy", "", receipt(request, "not_applied"));
  const codes = { retry: { attempts: 2, codes: ["Busy"] } };
  const cases = [
    [{ ...WRITE, ...RETRY }, LOST, 1],
    [{ ...WRITE, ...RETRY }, fails(), 1],
    [RETRY, LOST, 1],
    [{ ...IDEMPOTENT_WRITE, ...RETRY }, (request) => fails("Late", "", receipt(request, "applied")), 1],
    [{ ...WRITE, ...RETRY }, notApplied, 2],
    [{ ...READ, ...RETRY }, 7, 1],
    [{ ...READ, ...codes }, fails("Busy"), 2],
    [{ ...READ, ...codes }, fails("Declined"), 1],
  ];
  for (const [index, [binding, answer, dispatches]] of cases.entries()) {
    const gated = paying(binding, [answer]);
    await gated.start();
    assert.equal(gated.sent.length, dispatches, `case ${index}`);
  }
});

Deno.test("a retry makes every check again, and no fallback follows an attempt that may have acted", async () => {
  const gated = paying(
    { ...IDEMPOTENT_WRITE, ...RETRY },
    [() => (gated.key = error("SecretHandleRevoked"), LOST)],
    WITH_FALLBACK,
  );
  const result = await gated.start();
  assert.deepEqual([result.reason, gated.sent.length], ["SecretHandleRevoked", 1]);
  assert.equal(payloads(result, "failure_detected")[0].effect_outcome, "unknown");
});

Deno.test("attempts are counted across a crash, and a retry that was added later does not rewrite the past", async () => {
  const gated = paying(
    { ...IDEMPOTENT_WRITE, ...RETRY },
    Array(9).fill((request) => fails("Busy", "", receipt(request, "not_applied"))),
  );
  await killedAt(gated, /_3$/);
  assert.deepEqual([(await gated.resume()).reason, gated.sent.length], ["ToolHandlerReportedError", 3]);

  const caught = paying(READ, [fails()], WITH_FALLBACK);
  await caught.start();
  caught.rebind("Pay", RETRY);
  assert.deepEqual([(await caught.resume()).result, caught.sent.length], ["fell back", 1]);
});

Deno.test("an operator's retry is another round, but not after an effect or a spent budget", async () => {
  const gated = paying(READ, [fails()]);
  const { retryable_calls } = await gated.start();
  assert.deepEqual([(await gated.resume()).status, gated.sent.length], ["failure", 1]);
  gated.records.set(`retry-${retryable_calls[0]}`, "{}");
  assert.equal((await gated.resume()).result, "paid");

  assert.equal((await paying(WRITE, [7]).start()).retryable_calls, undefined);
  assert.equal((await paying(READ).start({}, { limits: { max_tool_calls: 0 } })).retryable_calls, undefined);
});

Deno.test("a retry takes in every failed branch, and a lost one keeps the run resumable", async () => {
  const each =
    'parallel Pay\n            each n in [1, 2]\n            max_concurrency 2\n            max_items 2\n        give "done"';
  const gated = paying(IDEMPOTENT_WRITE, [], SOURCE.replace(/Pay\n$/, `${each}\n`));
  for (const [lost, declined] of [[0, 1], [1, 0]]) {
    const answer = (_, { request }) =>
      request.call_id.includes(`-${lost}.`) ? LOST : fails("Busy", "", receipt(request, "not_applied"));
    gated.rebind("Pay", { answer });
    const { retryable_calls, phase } = await gated.start();
    assert.deepEqual([retryable_calls, phase], [[`1.1-${declined}.1_1`], "resumable"]);
  }
});

Deno.test("a lost write is sent again only if its contract allowed that then, and still does", async () => {
  const cases = [[IDEMPOTENT_WRITE, IDEMPOTENT_WRITE, 2], [IDEMPOTENT_WRITE, WRITE, 1], [WRITE, IDEMPOTENT_WRITE, 1], [
    IDEMPOTENT_WRITE,
    READ,
    1,
  ]];
  for (const [then, now, dispatches] of cases) {
    const gated = paying(then);
    await killedAt(gated, /_1!$/);
    gated.rebind("Pay", now);
    const { unresolved_effects } = await gated.resume();
    assert.deepEqual([gated.sent.length, unresolved_effects.length], [dispatches, 2 - dispatches]);
    if (dispatches === 1) assert.equal(unresolved_effects[0].id, "effect-1.1_1");
  }
  const backingOff = paying({ ...IDEMPOTENT_WRITE, ...RETRY }, [LOST]);
  await killedAt(backingOff, /_2$/);
  backingOff.rebind("Pay", WRITE);
  assert.deepEqual([(await backingOff.resume()).reason, backingOff.sent.length], ["EffectOutcomeUnknown", 1]);
});

Deno.test("an approval does not stand once its policy has changed", async () => {
  const gated = paying({ ...WRITE, approval_policy: {} });
  const waiting = await gated.start();
  gated.rebind("Pay", { approval_policy: { role: "finance" } });
  const again = await gated.approve(waiting);
  assert.deepEqual([again.pending_approvals[0]?.policy, gated.sent], [{ role: "finance" }, []]);
  assert.equal((await gated.approve(again)).result, "paid");
});

Deno.test("the receipt of another effect, or of other arguments, is not accepted", async () => {
  for (const changes of [{ effect_id: "r:9" }, { request_digest: "0" }]) {
    const gated = paying(
      WRITE,
      [(request) => fails("No", "", receipt(request, "not_applied", changes))],
      WITH_FALLBACK,
    );
    const { reason, unresolved_effects } = await gated.start();
    assert.deepEqual([reason, unresolved_effects.length], ["ToolHandlerInvalidResponse", 1]);
  }
});

Deno.test("a secret needs secret_read even when that is edited out of the AIR", async () => {
  const gated = paying({ ...READ, grants: [] });
  gated.program.callable("tool:t/Pay").requires = [];
  assert.deepEqual([(await gated.start()).reason, gated.sent], ["SecretReadGrantMissing", []]);
});

Deno.test("a remote server's result is scanned for a token that was renewed during the call", async () => {
  const token = "renewed-token-1234";
  const gated = paying(READ, [() => {
    gated.secrets.current = () => ({ guard: new LeakGuard([["TOKEN", token]]) });
    return token;
  }]);
  const manifest = await gated.manifest();
  Object.assign(manifest.value.bindings.get("tool:t/Pay").handler, { kind: "mcp", url: "https://a.example" });
  gated.manifest = () => manifest;
  assert.equal((await gated.start()).reason, "SecretValueInResult");
});

/** Makes each call wait for its process, and lets `meanwhile` happen then. Gives what became of each reservation. */
function queueing(gated, meanwhile) {
  const log = [];
  gated.reserve = async ({ secrets }) => {
    await meanwhile();
    return {
      dispatch: (call) => (log.push(`sent ${secrets.KEY}`), gated.dispatch(call)),
      release: () => log.push(`released ${secrets.KEY}`),
    };
  };
  return log;
}

Deno.test("every check holds at the moment of sending, after a wait for a process or for the disk", async () => {
  const changes = [
    [(gated) => gated.key = error("SecretHandleRevoked"), "SecretHandleRevoked", ["released first"]],
    [
      (gated) => gated.lock = Object.assign(gated.lock, { check: () => Promise.reject(error("HandlerChanged")) }),
      "HandlerChanged",
      ["released first"],
    ],
    [(gated) => gated.key = "second", "completed", ["released first", "sent second"]],
  ];
  for (const [change, reason, expected] of changes) {
    for (const [contract, isAtDisk] of [[READ, false], [WRITE, false], [WRITE, true]]) {
      const gated = Object.assign(paying(contract), { lock: { check: () => undefined } });
      const log = queueing(gated, () => isAtDisk || void change(gated));
      if (isAtDisk) gated.onRecord = () => void change(gated);
      const result = await gated.start();
      assert.deepEqual([result.reason, log, result.unresolved_effects], [reason, expected, []]);
    }
  }
});

Deno.test("a write that was killed or cancelled while it waited for a process is not unknown", async () => {
  const killed = paying(WRITE);
  const waits = Promise.withResolvers();
  queueing(killed, () => new Promise(() => waits.resolve()));
  killed.start();
  await waits.promise;
  killed.reserve = undefined;
  assert.deepEqual([(await killed.resume()).result, killed.sent.length], ["paid", 1]);

  const cancel = new AbortController();
  const log = queueing(killed, () => cancel.abort());
  killed.records.clear();
  const { status, unresolved_effects } = await killed.resume({ signal: cancel.signal });
  assert.deepEqual([status, unresolved_effects, log], ["cancelled", [], ["released first"]]);
});

Deno.test("a fault of the machine is never final, and no fallback takes it", async () => {
  const fault = () => error("ToolHandlerProcessError", { machine_fault: "EMFILE" });
  for (const contract of [READ, WRITE]) {
    const unsent = paying(contract, [{ reply: { kind: "unsent", error: fault() } }], WITH_FALLBACK);
    const unchecked = Object.assign(paying(contract, [], WITH_FALLBACK), { key: fault() });
    for (const gated of [unsent, unchecked]) {
      const { status, phase } = await gated.start();
      assert.deepEqual([status, phase], ["failure", "resumable"]);
      gated.key = "first";
      assert.equal((await gated.resume()).result, "paid");
    }
  }
});
