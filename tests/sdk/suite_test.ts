/** The contract that the SDK keeps under Deno, Node and Python alike. */
import assert from "node:assert/strict";
import { installPythonSdk } from "../../src/tooling/scaffold/install_sdk.ts";
import { Bench, benchFor, handler, SECRET } from "../handlers/bench.ts";
import { until } from "../support/touba.ts";

const EFFECT = { effect_id: "effect:1", attempt_index: 0, request_digest: "abc" };
const secrets = { API_KEY: SECRET };

const read = (name) => Deno.readTextFileSync(new URL(name, import.meta.url));
const SOURCES = { deno: read("repertoire.mjs"), node: read("repertoire.mjs"), python: read("repertoire.py") };

function start(runtime, keepAlive, fields = {}, source = SOURCES[runtime]) {
  const grants = ["secret_read", "filesystem_write", "process"];
  const sandbox = { write_paths: ["data"] };
  const setup = { files: { "data/kept": "" }, binding: { grants, secrets: ["API_KEY"], sandbox, ...fields } };
  if (runtime !== "python") return benchFor(runtime, source, { keepAlive, ...setup });
  const bench = new Bench({
    files: { ...setup.files, "handlers/work.py": source },
    binding: { ...setup.binding, handler: handler("python3", ["-m", "handlers.work"], { keep_alive: keepAlive }) },
  });
  installPythonSdk(bench.folder.root);
  return bench;
}

/** The arguments of a `Bench` call that asks for this behaviour. */
function act(name, value = null, { fields, ...options } = {}) {
  return [null, { secrets, fields: { arguments: { act: name, value }, ...fields }, ...options }];
}

for (const runtime of ["deno", "node", "python"]) {
  for (const keepAlive of [false, true]) {
    const test = (name, body) => Deno.test(`${runtime}, ${keepAlive ? "keep_alive" : "one-shot"}: ${name}`, body);

    test("a value, its context and its receipts arrive", async () => {
      await using bench = start(runtime, keepAlive);
      const text = 'é\n\u2028"\\😀'.repeat(40_000);
      assert.deepEqual(await bench.value(...act("echo", { text })), { text });
      assert.equal(await bench.value(...act("nothing")), null);
      assert.equal(await bench.value(...act("give a date")), "2030-01-31");
      const withEffect = (name) => act(name, null, { fields: { effect: EFFECT } });
      assert.deepEqual(await bench.value(...withEffect("context")), [
        secrets,
        { act: "context", value: null },
        ["secret_read", "filesystem_write", "process"],
        ["API_KEY"],
        { timeout_ms: 60_000, max_payload_bytes: 1048576 },
        { run_id: "run:1", caller_ref: null, agent_ref: null, agent_invocation_id: null },
        EFFECT,
        false,
      ]);
      assert.deepEqual(await bench.response(...withEffect("receipt")), {
        ok: true,
        value: 1,
        effect_receipt: { effect_id: "effect:1", request_digest: "abc", outcome: "applied", receipt_ref: "pay_1" },
      });
      assert.equal((await bench.response(...withEffect("decline"))).effect_receipt.outcome, "not_applied");
      assert.equal((await bench.response(...act("receipt"))).error.code, "HandlerEffectMissing");
    });

    test("no failure quotes a secret, and a stray one gives only its class and place", async () => {
      await using bench = start(runtime, keepAlive);
      const errorOf = async (name) => (await bench.response(...act(name))).error;
      const unhandled = { code: "UnhandledHandlerError", message: "the handler threw TypeError" };
      assert.deepEqual(await errorOf("throw"), unhandled);
      assert.deepEqual(await errorOf("report"), { code: "Refused", message: "key [redacted-secret] is wrong" });
      const [{ column, ...diagnostic }, ...others] = bench.diagnostics;
      assert.deepEqual([diagnostic, column > 0, others], [
        {
          run_id: "run:1",
          call_id: "call:1",
          tool_ref: "tool:demo/Work",
          reason: "UnhandledHandlerError",
          error_class: "TypeError",
          handler_arg_index: runtime === "python" ? 1 : 0,
          line: SOURCES[runtime].split("\n").findIndex((line) => line.includes("GET /v1")) + 1,
        },
        true,
        [],
      ]);
      assert.deepEqual(await errorOf("give what is not JSON"), unhandled);
      assert.equal((await errorOf("report at length")).message, "x".repeat(980));
      assert.equal((await errorOf("report with no code")).message, "out of stock");
    });

    test("logging cannot corrupt or forge a response, and a response may fill the limit and not pass it", async () => {
      await using bench = start(runtime, keepAlive, { max_payload_bytes: 100 });
      assert.deepEqual([await bench.value(...act("log")), await bench.value(...act("log"))], [1, 1]);
      const room = 100 - '{"ok":true,"value":""}'.length;
      await bench.failure("lost", "ToolHandlerOutputTooLarge", ...act("repeat", room + 1));
      assert.equal((await bench.value(...act("repeat", room))).length, room);
    });

    test("a child that prints all the while cannot corrupt a large response", async () => {
      await using bench = start(runtime, keepAlive);
      const text = "é😀".repeat(100_000);
      assert.equal(await bench.value(...act("echo beside a noisy child", text)), text);
    });

    test("an exit is named, and the next call has a new process", async () => {
      await using bench = start(runtime, keepAlive);
      assert.match((await bench.failure("lost", "ToolHandlerNonZeroExit", ...act("exit"))).message, /status 7/);
      assert.equal(await bench.value(...act("echo", "well")), "well");
    });

    test("a call that never ends is a timeout", async () => {
      await using bench = start(runtime, keepAlive, { timeout_ms: 700 });
      await bench.failure("lost", "ToolHandlerTimeout", ...act("hang"));
    });

    test("a handler that does not load says so", async () => {
      await using bench = start(runtime, keepAlive, {}, "broken = ;");
      await bench.failure(keepAlive ? "unsent" : "lost", "ToolHandlerNonZeroExit", ...act("echo"));
    });

    test("a handler learns that its call is cancelled", async () => {
      await using bench = start(runtime, keepAlive);
      // The moment between the signal and the kill is short, and a busy machine can miss it.
      for (let attempt = 0; attempt < 10 && !bench.folder.exists("data/aborted"); attempt++) {
        const cancel = new AbortController();
        const reply = bench.call(...act("wait for cancellation", null, { signal: cancel.signal }));
        await until(() => bench.folder.exists("data/waiting"), "the handler waits");
        cancel.abort();
        assert.equal((await reply).kind, "lost");
        Deno.removeSync(bench.folder.path("data/waiting"));
      }
      assert.ok(bench.folder.exists("data/aborted"));
    });
  }

  Deno.test(`${runtime}: a keep_alive handler's timers run between calls, and during a stream of them`, async () => {
    await using bench = start(runtime, true);
    await bench.value(...act("write later"));
    await until(() => bench.folder.exists("data/written"), "the timer fires while no call is made");
    await bench.value(...act("start a timer"));
    let calls = 0;
    while (!await bench.value(...act("ask the timer"))) assert.ok(++calls < 100_000);
  });

  Deno.test(`${runtime}: a handler that has drifted from its tool does not run`, async () => {
    await using bench = start(runtime, true);
    const respond = (fields) => bench.response(...act("echo", 2, { fields }));
    assert.equal((await respond({})).value, 2);
    for (
      const [fields, code] of [
        [{ tool_ref: "tool:demo/Other" }, "HandlerToolRefMismatch"],
        [{ grants: [] }, "HandlerGrantMissing"],
        [{ secret_handles: [] }, "HandlerSecretMissing"],
        [{ arguments: { act: "echo", other: 3 } }, "HandlerSignatureMismatch"],
        [{ protocol: "touba-tool-handler-v2" }, "HandlerProtocolMismatch"],
      ]
    ) assert.equal((await respond(fields)).error.code, code);
    assert.equal((await respond({ grants: [], effect: EFFECT })).effect_receipt.outcome, "not_applied");
  });

  Deno.test(`${runtime}: a definition with no run is named, and has had no effect`, async () => {
    await using bench = start(
      runtime,
      true,
      {},
      SOURCES[runtime].replace(/^( +)run,$/m, "$1" + (runtime === "python" ? "None," : "")),
    );
    const { error, effect_receipt } = await bench.response(...act("echo", 1, { fields: { effect: EFFECT } }));
    assert.deepEqual([error.code, effect_receipt.outcome], ["HandlerDefinitionInvalid", "not_applied"]);
    assert.match(error.message, /run, a function/);
  });
}
