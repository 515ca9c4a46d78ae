import assert from "node:assert/strict";
import { benchFor, sdkHandler, SECRET } from "../handlers/bench.ts";
import { until } from "../support/touba.ts";

const EFFECT = { effect_id: "effect:1", attempt_index: 0, request_digest: "abc" };
const secrets = { API_KEY: SECRET };

/** The request names the behaviour, so that one file serves many cases. */
const REPERTOIRE = sdkHandler(
  `const receipt = (outcome) => context.createEffectReceipt({ outcome, receipt_ref: "pay_1" });
switch (request) {
  case "throw": throw new RangeError("GET /v1?key=" + context.env.API_KEY);
  case "throw text": throw context.env.API_KEY;
  case "report": throw new ToubaHandlerError("Refused", "key " + context.env.API_KEY + " is wrong");
  case "report at length": throw new ToubaHandlerError("Refused", "x".repeat(980) + " " + btoa(context.env.API_KEY));
  case "report with no code": throw new ToubaHandlerError("out of stock");
  case "context": return { ...context, aborted: context.signal.aborted, signal: undefined };
  case "receipt": return createToolResult(1, { effectReceipt: receipt("applied") });
  case "decline": throw new ToubaHandlerError("Declined", "no", { effectReceipt: receipt("not_applied") });
  case "nothing": return;
  case "big integer": return 1n;
  default: return request;
}`,
);

for (const command of ["deno", "node"] as const) {
  for (const keepAlive of [false, true]) {
    const test = (name: string, body: () => Promise<void>) =>
      Deno.test(`${command}, ${keepAlive ? "keep_alive" : "one-shot"}: ${name}`, body);
    const start = (source: string, setup = {}) => benchFor(command, source, { keepAlive, ...setup });
    const repertoire = () => start(REPERTOIRE, { binding: { secrets: ["API_KEY"], grants: ["secret_read"] } });

    test("a value, its context and its receipts arrive", async () => {
      await using bench = repertoire();
      const text = 'é\n\u2028"\\😀'.repeat(60_000);
      assert.deepEqual(await bench.value({ text }, { secrets }), { text });
      assert.equal(await bench.value("nothing", { secrets }), null);
      const withEffect = { secrets, fields: { effect: EFFECT } };
      assert.deepEqual(await bench.value("context", withEffect), {
        env: secrets,
        arguments: { input: "context" },
        grants: ["secret_read"],
        secretHandles: ["API_KEY"],
        limits: { timeout_ms: 60_000, max_payload_bytes: 1048576 },
        executionContext: { run_id: "run:1", caller_ref: null, agent_ref: null, agent_invocation_id: null },
        effect: EFFECT,
        aborted: false,
      });
      assert.deepEqual(await bench.response("receipt", withEffect), {
        ok: true,
        value: 1,
        effect_receipt: { effect_id: "effect:1", request_digest: "abc", outcome: "applied", receipt_ref: "pay_1" },
      });
      assert.equal((await bench.response("decline", withEffect)).effect_receipt.outcome, "not_applied");
      assert.equal((await bench.response("receipt", { secrets })).error.code, "HandlerEffectMissing");
    });

    test("no failure quotes a secret, and a stray one gives only its class and place", async () => {
      await using bench = repertoire();
      const errorOf = async (request: string) => (await bench.response(request, { secrets })).error;
      const unhandled = (kind: string) => ({ code: "UnhandledHandlerError", message: `the handler threw ${kind}` });
      assert.deepEqual(await errorOf("throw"), unhandled("RangeError"));
      assert.deepEqual(await errorOf("report"), { code: "Refused", message: "key [redacted-secret] is wrong" });
      assert.deepEqual(bench.diagnostics, [{
        run_id: "run:1",
        call_id: "call:1",
        tool_ref: "tool:demo/Work",
        reason: "UnhandledHandlerError",
        error_class: "RangeError",
        handler_arg_index: 0,
        line: 7,
        column: 23,
      }]);
      assert.deepEqual(await errorOf("throw text"), unhandled("string"));
      assert.deepEqual(await errorOf("big integer"), unhandled("TypeError"));
      assert.equal((await errorOf("report at length")).message, "x".repeat(980));
      assert.equal((await errorOf("report with no code")).message, "out of stock");
    });

    test("logging cannot corrupt or forge a response", async () => {
      const body =
        `console.log('{"ok":true,"value":0}'); console.error("oops"); process.stdout.write("50%"); return 1;`;
      await using bench = start(sdkHandler(body, 'import process from "node:process"; import "./noisy.mjs";'), {
        files: { "handlers/noisy.mjs": 'console.log("loading ".repeat(50));' },
        binding: { max_payload_bytes: 100 },
      });
      assert.deepEqual([await bench.value(), await bench.value()], [1, 1]);
    });

    test("a child that prints all the while cannot corrupt a large response", async () => {
      const body = `spawn("yes", ["noise"], { stdio: ["ignore", "inherit", "inherit"] });
        await new Promise((wake) => setTimeout(wake, 50));
        return "é😀".repeat(100_000);`;
      await using bench = start(sdkHandler(body, 'import { spawn } from "node:child_process";'), {
        binding: { grants: ["process"] },
      });
      assert.equal(await bench.value(), "é😀".repeat(100_000));
    });

    test("a response may fill the limit and not pass it", async () => {
      await using bench = start(sdkHandler('return "x".repeat(request)'), { binding: { max_payload_bytes: 10_000 } });
      const room = 10_000 - '{"ok":true,"value":""}'.length;
      await bench.failure("lost", "ToolHandlerOutputTooLarge", room + 1);
      assert.equal((await bench.value(room)).length, room);
    });

    test("a crash is named, and the next call has a new process", async () => {
      const body = `if (request === "exit") process.exit(7);
        if (request === "crash") await new Promise(() => setTimeout(() => { throw new URIError("private"); }));
        return request;`;
      await using bench = start(sdkHandler(body, 'import process from "node:process";'));
      assert.match((await bench.failure("lost", "ToolHandlerNonZeroExit", "exit")).message, /status 7/);
      const crash = await bench.failure("lost", "ToolHandlerNonZeroExit", "crash");
      assert.match(crash.message, /uncaught URIError$/);
      assert.match(crash.help, /work\.mjs.*@touba\/sdk\/testing.*--handler-diagnostics/);
      assert.equal(bench.diagnostics.at(-1).line, 6);
      assert.equal(await bench.value("well"), "well");
    });

    test("a promise that never settles is a timeout", async () => {
      await using bench = start(sdkHandler("await new Promise(() => {});"), { binding: { timeout_ms: 700 } });
      await bench.failure("lost", "ToolHandlerTimeout");
    });

    test("a handler that does not load says so", async () => {
      await using bench = start("const broken = ;");
      await bench.failure(keepAlive ? "unsent" : "lost", "ToolHandlerNonZeroExit");
    });

    test("context.signal aborts when the call is cancelled", async () => {
      const body = `context.signal.onabort = () => writeFileSync("data/aborted", "");
        writeFileSync("data/waiting", "");
        await new Promise((wake) => setTimeout(wake, 60_000));`;
      await using bench = start(sdkHandler(body, 'import { writeFileSync } from "node:fs";'), {
        files: { "data/kept": "" },
        binding: command === "deno" ? { grants: ["filesystem_write"], sandbox: { write_paths: ["data"] } } : {},
      });
      // The moment between the signal and the kill is short, and a busy machine can miss it.
      for (let attempt = 0; attempt < 10 && !bench.folder.exists("data/aborted"); attempt++) {
        const cancel = new AbortController();
        const reply = bench.call(null, { signal: cancel.signal });
        await until(() => bench.folder.exists("data/waiting"), "the handler waits");
        cancel.abort();
        assert.equal((await reply).kind, "lost");
        Deno.removeSync(bench.folder.path("data/waiting"));
      }
      assert.ok(bench.folder.exists("data/aborted"));
    });
  }

  Deno.test(`${command}: a keep_alive handler's timers run between calls, and during a stream of them`, async () => {
    const before = `import { writeFileSync } from "node:fs"; let fired = false;`;
    const body = `if (request === "write later") setTimeout(() => writeFileSync("data/written", ""), 100);
      if (request === "fire later") setTimeout(() => fired = true, 20);
      return fired;`;
    await using bench = benchFor(command, sdkHandler(body, before), {
      keepAlive: true,
      files: { "data/kept": "" },
      binding: command === "deno" ? { grants: ["filesystem_write"], sandbox: { write_paths: ["data"] } } : {},
    });
    await bench.value("write later");
    await until(() => bench.folder.exists("data/written"), "the timer fires while no call is made");
    await bench.value("fire later");
    let calls = 0;
    while (!await bench.value()) assert.ok(++calls < 100_000);
  });

  Deno.test(`${command}: a handler that has drifted from its tool does not run`, async () => {
    const source = `import { defineTool } from "@touba/sdk";
      await defineTool({
        toolRef: "tool:demo/Work",
        inputSignature: [{ name: "a", type_ref: "Number" }, { name: "b", type_ref: "Number" }],
        requiredGrants: ["secret_read"],
        requiredSecretHandles: ["API_KEY"],
        run: ({ request }) => request.a - request.b,
      });`;
    const binding = { grants: ["secret_read"], secrets: ["API_KEY"] };
    await using bench = benchFor(command, source, { keepAlive: true, binding });
    const respond = (fields) => bench.response(null, { secrets, fields: { arguments: { a: 5, b: 3 }, ...fields } });
    assert.equal((await respond({})).value, 2);
    for (
      const [fields, code] of [
        [{ tool_ref: "tool:demo/Other" }, "HandlerToolRefMismatch"],
        [{ grants: [] }, "HandlerGrantMissing"],
        [{ secret_handles: [] }, "HandlerSecretMissing"],
        [{ arguments: { a: 5, c: 3 } }, "HandlerSignatureMismatch"],
        [{ protocol: "touba-tool-handler-v2" }, "HandlerProtocolMismatch"],
      ]
    ) assert.equal((await respond(fields)).error.code, code);
    assert.equal((await respond({ grants: [], effect: EFFECT })).effect_receipt.outcome, "not_applied");
  });
}
