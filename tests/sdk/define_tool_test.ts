/** What only JavaScript can get wrong. The contract that every SDK keeps is in suite_test.ts. */
import assert from "node:assert/strict";
import { createToolResult, ToubaHandlerError } from "../../sdk/mod.ts";
import { callHandler } from "../../sdk/testing.ts";
import { benchFor, sdkHandler } from "../handlers/bench.ts";
import { Folder } from "../support/touba.ts";

for (const command of ["deno", "node"] as const) {
  Deno.test(`${command}: a thrown text gives only its type, and a crash in a timer its class and line`, async () => {
    const body = `if (request === "text") throw "private";
      await new Promise(() => setTimeout(() => { throw new URIError("private"); }));`;
    await using bench = benchFor(command, sdkHandler(body), { keepAlive: true });
    assert.equal((await bench.response("text")).error.message, "the handler threw string");
    const crash = await bench.failure("lost", "ToolHandlerNonZeroExit", "crash");
    assert.match(crash.message, /uncaught URIError$/);
    assert.equal(bench.diagnostics.at(-1).line, 6);
  });

  Deno.test(`${command}: a defineTool with no inputSignature is named`, async () => {
    await using bench = benchFor(command, sdkHandler("").replace("inputSignature", "input_signature"));
    const { error } = await bench.response();
    assert.equal(error.code, "HandlerDefinitionInvalid");
    assert.match(error.message, /needs inputSignature/);
  });
}

Deno.test("a result and an error carry the receipt that they are given", () => {
  const effectReceipt = { effect_id: "effect:1", request_digest: "abc", outcome: "not_applied" };
  assert.equal(new ToubaHandlerError("Declined", "no", { effectReceipt }).effectReceipt, effectReceipt);
  assert.equal(createToolResult(1, { effectReceipt }).effectReceipt, effectReceipt);
  assert.equal(new ToubaHandlerError("Declined", "no", { cause: new Error(), status: 503 }).effectReceipt, undefined);
});

Deno.test("callHandler sends a plain Optional as Touba would, and still refuses a missing argument", async () => {
  using folder = new Folder({
    "a.ts": `import { defineTool } from "@touba/sdk";
      const inputSignature = [{ name: "a", type_ref: "optional:builtin:Int" }, { name: "b", type_ref: "list:optional:builtin:Int" }];
      await defineTool({ toolRef: "tool:a/A", inputSignature }, ({ request }) => request);`,
  });
  const call = (given) => callHandler(`file://${folder.path("a.ts")}`, { arguments: given });
  const [none, zero] = [{ present: false }, { present: true, value: 0 }];
  assert.deepEqual(await call({ b: [null, 0, none, zero] }), { a: none, b: [none, zero, none, zero] });
  await assert.rejects(call({ a: 1 }), { code: "HandlerSignatureMismatch" });
});
